//go:build linux || darwin

package deploy

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/strict/stricttest"
)

func TestDeploy(t *testing.T) {
	stricttest.Check(t, request, Deploy{Env: Staging, TTL: 900, Note: "fix the login page"})
}

func Example() {
	data, err := request.Encode(Deploy{Env: Staging, TTL: 900, Note: `","env":"production`})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", data)
	_, err = request.Decode([]byte(`{"env":"staging","ttl":900,"env":"production"}`))
	fmt.Println(err)
	// Output:
	// {"env":"staging","ttl":900,"note":"\",\"env\":\"production"}
	// malformed: byte 27: field "env": the key is repeated
}

func Example_verb() {
	session := controlproto.NewSessionID()
	listener, err := controlproto.Listen(session.SocketPath())
	if err != nil {
		log.Fatal(err)
	}
	server := &controlproto.Server{Session: session, Verbs: []controlproto.Handler{
		Verb.Handle(func(_ context.Context, d Deploy) (Started, error) {
			fmt.Println("deploying to", d.Env)
			return Started{ID: 7}, nil
		}),
	}}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- server.Serve(ctx, listener) }()

	client := controlproto.NewClient(session.SocketPath())
	started, err := Verb.Call(ctx, client, Deploy{Env: Staging, TTL: 900, Note: "production 3600"})
	if err != nil {
		log.Fatal(err)
	}
	stop()
	fmt.Println(started.ID, <-served)
	// Output:
	// deploying to staging
	// 7 <nil>
}
