package noncetest_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/noncetest"
)

func ExampleCheck() {
	root, err := os.MkdirTemp("", "nonces")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(root)

	histories := 0
	err = noncetest.Check(context.Background(), noncetest.Subject{
		New: func(room int) noncetest.Start {
			histories++
			config := envelope.DirConfig{Path: filepath.Join(root, strconv.Itoa(histories)), Capacity: room}
			return func(time.Time) (envelope.NonceStore, error) { return envelope.OpenDirStore(config) }
		},
	})
	fmt.Println(err)
	// Output: <nil>
}
