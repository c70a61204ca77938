package keyfile_test

import (
	"fmt"
	"log"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/keyfile"
)

func ExampleParse() {
	file, err := keyfile.Parse([]byte("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIEQW4V3Z9zHKtK63tIBj3ONcY7DG5kNmlLXyXu1GFdgW laptop\n"))
	if err != nil {
		log.Fatal(err)
	}
	key, err := file.VerifyKey()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(envelope.StaticKeys{envelope.NewAddress(1, 0xabcd1234): {key}})
	// Output: map[1:0001.ABCD.1234:[RBbhXdn3Mcq0rre0gGPc41xjsMbmQ2aUtfJe7UYV2BY=]]
}
