package noncetest_test

import (
	"context"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/noncetest"
)

func ExampleCheck() {
	err := noncetest.Check(context.Background(), noncetest.Subject{
		Volatile: true,
		New: func(room int) noncetest.Start {
			// A store that lasts would make its empty table or directory here.
			return func(now time.Time) (envelope.NonceStore, error) {
				return envelope.NewMemoryStore(envelope.MemoryConfig{Capacity: room, Start: now}), nil
			}
		},
	})
	fmt.Println(err)
	// Output: <nil>
}
