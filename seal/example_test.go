package seal_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/grantwire/grantwire/seal"
)

func Example() {
	key, err := seal.NewRequestKey(seal.V2) // or V3, for post-quantum
	if err != nil {
		log.Fatal(err)
	}
	binding := seal.Team{Session: "build-box", Requester: "1:0001.ABCD.1234", Request: "a"}
	delivery, err := seal.Seal(key.PublicKey(), binding, []byte("the bearer"))
	if err != nil {
		log.Fatal(err)
	}

	secret, err := key.Open(binding, delivery)
	if err != nil {
		log.Fatal(err)
	}
	binding.Request = "b"
	_, err = key.Open(binding, delivery)
	fmt.Println(secret, string(secret.Reveal()), errors.Is(err, seal.ErrCannotOpen))
	// Output: [secret] the bearer true
}
