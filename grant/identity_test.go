package grant

import (
	"context"
	"fmt"
	"log"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/policy"
)

// Package sqlbook's conformance test has what every store must do. These are memory's own limits.

func ExampleBook_Identify() {
	book := NewBook(Config{Roles: policy.Roles{"support": {}}})
	defer book.Close()
	signIn := func(issued time.Time) *Grant { // with what a verified token says
		who := Identity{Subject: "ann@example.com", Role: "support", IssuedAt: issued, Expires: issued.Add(time.Hour)}
		g, err := book.Identify(context.Background(), who)
		if err != nil {
			log.Panic(err)
		}
		return g
	}
	first, refreshed := signIn(time.Now().Add(-50*time.Minute)), signIn(time.Now())
	fmt.Println(first.Subject(), first.ID() == refreshed.ID())
	// Output: ann@example.com true
}

func someone(n int) Identity {
	return Identity{Subject: fmt.Sprint("user", n), Role: "observe", Expires: time.Now().Add(time.Minute)}
}

func TestSubjectsLeaveTheOwnerRoom(t *testing.T) {
	b := NewBook(Config{})
	defer b.Close()
	for n := range 2*pageSize + 1 {
		must.Get(b.Identify(t.Context(), someone(n)))
	}
	owners, _ := mint(t, b)
	list := must.Get(b.List(t.Context()))
	if len(list) != 2*pageSize+2 || list[pageSize].Label != "user:user1000" || list[len(list)-1].ID != owners.ID() {
		t.Errorf("the list has %d grants", len(list))
	}
}

func TestARevokedSubjectIsKeptUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBook(Config{})
		defer b.Close()
		for n := range 2 * maxEnded {
			must.Get(b.Identify(t.Context(), someone(n)))
		}
		first, _ := mint(t, b)
		for range maxEnded + 1 {
			must.Succeed(t, b.RevokeAll(t.Context()))
			mint(t, b)
		}
		must.Be(t, must.Err(b.Identify(t.Context(), someone(0))), ErrRevoked)
		must.Be(t, first.Check(t.Context()), ErrRevoked) // though the book has forgotten it
		time.Sleep(2 * time.Hour)
		must.Succeed(t, b.RevokeAll(t.Context()))
		if m := b.store.(*memory); len(m.byID) != maxEnded || len(m.byKey) != maxEnded || len(m.counts) != 0 {
			t.Errorf("the book still holds %d grants", len(m.byID))
		}
	})
}

func TestMaxLive(t *testing.T) {
	b := NewBook(Config{MaxLive: 9})
	defer b.Close()
	for range 9 {
		mint(t, b)
	}
	_, _, err := b.Mint(t.Context(), observe)
	must.Be(t, err, ErrFull)
	negative := NewBook(Config{MaxLive: -1})
	if _, _, err := negative.MintRole(t.Context(), "observe", controlproto.Label{}, controlproto.TTL{}); err == nil {
		t.Error("a negative limit was accepted")
	}
}
