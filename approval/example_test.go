package approval_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/envelope"
)

// A checkpoint is what an agent stores while it waits. Its storage need not be trusted.
type checkpoint struct {
	Request  approval.Request
	Decision approval.Decision
}

var terms = approval.Terms{Service: "billing-production", Session: "thread-7", Role: "billing"}

// pause runs when the model asks for a tool that needs approval.
func pause(tool, arguments string) ([]byte, error) {
	request, err := approval.Ask(approval.Operation{Name: tool, Arguments: []byte(arguments)}, terms, "Billing agent")
	if err != nil {
		return nil, err
	}
	return json.Marshal(checkpoint{Request: request})
}

// review runs where the person and their key are.
func review(ctx context.Context, stored []byte, approver *approval.Approver) (_ []byte, err error) {
	var c checkpoint
	if err := json.Unmarshal(stored, &c); err != nil {
		return nil, err
	}
	fmt.Fprint(os.Stderr, c.Request) // and the person says yes
	if c.Decision, err = approver.Approve(ctx, c.Request); err != nil {
		return nil, err
	}
	return json.Marshal(c)
}

// resume runs after a restart, in any number of processes.
func resume(ctx context.Context, stored []byte, dir string, approver envelope.PublicKey) error {
	var c checkpoint
	if err := json.Unmarshal(stored, &c); err != nil {
		return err
	}
	spent, err := envelope.OpenDirStore(envelope.DirConfig{Path: dir})
	if err != nil {
		return err
	}
	gate, err := approval.NewGate(spent, approver)
	if err != nil {
		return err
	}
	op, err := gate.Spend(ctx, c.Request, c.Decision, terms)
	if err != nil {
		return err
	}
	fmt.Printf("running %s %s\n", op.Name, op.Arguments)
	return nil
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "spent")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	approver, err := approval.NewApprover(key)
	if err != nil {
		log.Fatal(err)
	}

	stored, err := pause("refund", `{"order": 9007199254740993, "amount": 12.50}`)
	if err != nil {
		log.Fatal(err)
	}
	if stored, err = review(ctx, stored, approver); err != nil {
		log.Fatal(err)
	}
	for range 2 {
		if err := resume(ctx, stored, dir, approver.PublicKey()); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// running refund {"order":9007199254740993,"amount":12.50}
	// the request was already spent
}
