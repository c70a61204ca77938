package controlproto_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"time"

	"github.com/grantwire/grantwire/controlproto"
)

func Example() {
	label, labelErr := controlproto.ParseLabel("Agent control 86400")
	ttl, ttlErr := controlproto.NewTTL(15 * time.Minute)
	req, err := controlproto.NewGrant(controlproto.Grant{Label: label, Scopes: controlproto.Observe, TTL: ttl})
	if err := errors.Join(labelErr, ttlErr, err); err != nil {
		log.Fatal(err)
	}
	line, err := req.Encode()
	if err != nil {
		log.Fatal(err)
	}

	got, err := controlproto.Decoder{}.Decode(line)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(got.Grant().Scopes, got.Grant().TTL.Seconds())
	// Output: observe 900
}

// A host keeps its accept loop and its own switch, and moves verbs out of that
// switch one at a time. From the first step on, every line is read strictly.
func ExampleDecoder_Read() {
	oldSwitch := func(fields []string) controlproto.Reply {
		fmt.Printf("old code: %q\n", fields)
		return controlproto.Reply{OK: true}
	}
	handle := func(conn net.Conn) error {
		defer conn.Close()
		req, err := controlproto.Decoder{}.Read(conn)
		own, isOwn := errors.AsType[*controlproto.UnknownCommandError](err)
		var reply controlproto.Reply
		switch {
		case isOwn: // a verb that only this host has
			reply = oldSwitch(own.Fields())
		case err != nil:
			reply = controlproto.Refusal(err)
		case req.Verb() == controlproto.VerbGrant: // moved
			fmt.Printf("new code: %v for %q\n", req.Grant().Scopes, req.Grant().Label)
			reply.Bearer, err = controlproto.ParseBearer("from-your-own-grant-book")
			reply.OK = err == nil
		default: // not moved yet
			reply = oldSwitch(req.Fields())
		}
		// If this is ErrUndelivered, revoke the grant.
		return controlproto.WriteReply(conn, req.Verb(), reply)
	}

	for _, line := range []string{
		"title my shell\n",
		"resize 120 40\n",
		"mcp grant-v2 eyJsYWJlbCI6Ik15IEFnZW50Iiwic2NvcGVzIjoib2JzZXJ2ZSIsInR0bCI6OTAwfQ\n",
		"mcp grant Agent control 86400 observe 900\n",
	} {
		client, server := net.Pipe()
		go func() {
			if err := handle(server); err != nil {
				log.Print(err)
			}
		}()
		fmt.Fprint(client, line)
		reply := make([]byte, 4096)
		n, err := io.ReadAtLeast(client, reply, 1)
		if err != nil {
			log.Fatal(err)
		}
		client.Close()
		fmt.Printf("%s", reply[:n])
	}
	// Output:
	// old code: ["title" "my" "shell"]
	// {"ok":true}
	// old code: ["resize" "120" "40"]
	// {"ok":true}
	// new code: observe for "My Agent"
	// {"ok":true,"bearer":"from-your-own-grant-book"}
	// {"ok":false,"error":"unknown command: the legacy grant verb is off; update the client"}
}
