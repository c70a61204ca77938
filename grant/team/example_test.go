package team_test

import (
	"context"
	"fmt"
	"log"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/keyfile"
	"github.com/grantwire/grantwire/seal"
)

// A teammate asks for a grant, and proves who they are with signed requests.
func ExampleClient() {
	const service = "https://accounts.example.com"
	ctx, address := context.Background(), envelope.NewAddress(1, 2)
	var session controlproto.SessionID // from the owner

	key, err := keyfile.Load("mate.pem")
	if err != nil {
		log.Fatal(err)
	}
	signer, err := key.Signer(address)
	if err != nil {
		log.Fatal(err)
	}
	identity, err := signedhttp.NewTransport(signedhttp.TransportConfig{
		Signer: signer, Audience: "accounts.example.com", URL: service,
	})
	if err != nil {
		log.Fatal(err)
	}
	client, err := team.NewClient(team.ClientConfig{URL: service, Member: team.MemberAt(address), Identity: identity})
	if err != nil {
		log.Fatal(err)
	}

	request, err := client.Ask(ctx, session, seal.V3)
	if err != nil {
		log.Fatal(err)
	}
	got, err := request.Wait(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(got.Bearer.Reveal())
}

func ExampleHost() {
	var owner *team.Client // made as in the example of Client
	ctx, session, book := context.Background(), owner.NewSessionID(), grant.NewBook(grant.Config{})
	config := mcpguard.Config{Book: book}

	link, err := team.NewHost(team.HostConfig{Owner: owner, Session: session, Book: book})
	if err != nil {
		log.Fatal(err)
	}
	go link.Run(ctx)
	config.LiveCheck = link

	// This lets "grantshell permissions" withdraw while the service is down.
	control := &controlproto.Server{Session: session, Grants: book}
	control.Verbs = append(control.Verbs, link.Verbs()...)
}

// An owner consents, from any machine.
func ExampleClient_Allow() {
	var owner *team.Client // made as in the example of Client
	var session controlproto.SessionID
	ctx := context.Background()

	seen, err := owner.Consent(ctx, session)
	if err != nil {
		log.Fatal(err)
	}
	consent, err := owner.Allow(ctx, session, seen.Version)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("covered:", consent.Members)
}
