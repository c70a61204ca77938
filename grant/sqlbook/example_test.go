package sqlbook_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/grant/sqlbook"
)

// Two replicas share one book. With a postgres:// URL they can be on different machines.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "book")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	var replicas [2]*grant.Book
	for i := range replicas {
		db, err := sqlbook.Open(ctx, filepath.Join(dir, "book.db"))
		if err != nil {
			panic(err)
		}
		defer db.Close()
		// Give db.Requests() and this book to the Config of package approvals.
		replicas[i] = grant.NewBook(grant.Config{Roles: policy.Roles{"reader": {}}, Store: db.Grants()})
	}

	minted, bearer, err := replicas[0].MintRole(ctx, "reader", controlproto.Label{}, controlproto.TTL{})
	if err != nil {
		panic(err)
	}
	g, err := replicas[1].Authenticate(ctx, bearer)
	fmt.Println(g.RoleName(), err)

	if err := replicas[1].Revoke(ctx, minted.ID()); err != nil {
		panic(err)
	}
	_, err = replicas[0].Authenticate(ctx, bearer)
	fmt.Println(err)
	// Output:
	// reader <nil>
	// the grant was revoked
}
