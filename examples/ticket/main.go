// Ticket signs a job ticket, for a relay in Node and a worker in Python to read:
//
//	export PYTHONPATH=../../strict/python
//	go run . describe > ticket.json
//	go run . sign key.pem | node relay.mjs ticket.json "$(grantwire pubkey key.pem)" | python3 worker.py ticket.json
//
// With -next it plays next year's release, whose ticket has gained a field.
package main

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/grantwire/grantwire/keyfile"
	"github.com/grantwire/grantwire/strict"
)

// A Ticket asks a worker to run a job.
type Ticket struct {
	Tenant   string
	Expires  time.Time
	Targets  []string
	Labels   map[string]string
	Note     string
	Priority int // added later
}

var fields = []strict.Field[Ticket]{
	strict.Required("tenant", func(t *Ticket) *string { return &t.Tenant }, strict.Text(1, 64)),
	strict.Required("expires", func(t *Ticket) *time.Time { return &t.Expires }, strict.Time()),
	strict.Required("targets", func(t *Ticket) *[]string { return &t.Targets },
		strict.List(1, 16, strict.Text(1, 253))),
	strict.Optional("labels", func(t *Ticket) *map[string]string { return &t.Labels },
		strict.Map(0, 8, strict.Text(1, 63), strict.Text(0, 256))),
	strict.Optional("note", func(t *Ticket) *string { return &t.Note }, strict.Lines(0, 4096)),
}

var ticket = strict.Define("ticket-v1", fields...)

var nextTicket = strict.Define("ticket-v1", append(slices.Clone(fields),
	strict.Added("priority", func(t *Ticket) *int { return &t.Priority }, strict.Int(1, 9)),
)...)

func main() {
	log.SetFlags(0)
	next := flag.Bool("next", false, "use the ticket that has a priority")
	priority := flag.Int("priority", 0, "from 1 to 9; it needs -next")
	flag.Parse()
	message := ticket
	if *next {
		message = nextTicket
	}
	switch args := flag.Args(); {
	case slices.Equal(args, []string{"describe"}):
		fmt.Printf("%s", message.Describe())
	case len(args) == 2 && args[0] == "sign":
		signed, err := sign(message, args[1], *priority)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s\n", signed)
	default:
		log.Fatal("usage: ticket [-next] [-priority N] (describe | sign KEYFILE)")
	}
}

func sign(message *strict.Message[Ticket], keyPath string, priority int) ([]byte, error) {
	file, err := keyfile.Load(keyPath)
	if err != nil {
		return nil, err
	}
	key, err := file.CryptoSigner()
	if err != nil {
		return nil, err
	}
	return message.Sign(key, Ticket{
		Tenant:   "acme",
		Expires:  time.Now().Add(time.Hour).Truncate(time.Millisecond),
		Targets:  []string{"web-1", "web-2"},
		Labels:   map[string]string{"team": "billing", "env": "staging"},
		Note:     "Restart both.\nThen tell Zoë.",
		Priority: priority,
	})
}
