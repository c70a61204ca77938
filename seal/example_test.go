package seal_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/grantwire/grantwire/seal"
)

func Example() {
	key, _ := seal.NewRequestKey(seal.V2) // or V3, for post-quantum
	binding := seal.Team{Session: "build-box", Requester: "1:0001.ABCD.1234", Request: "a"}
	delivery, _ := seal.Seal(key.PublicKey(), binding, []byte("the bearer"))

	secret, err := key.Open(binding, delivery)
	if err != nil {
		log.Fatal(err)
	}
	binding.Request = "b"
	_, err = key.Open(binding, delivery)
	fmt.Println(secret, string(secret.Reveal()), errors.Is(err, seal.ErrCannotOpen))
	// Output: [secret] the bearer true
}
