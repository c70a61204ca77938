package accounts_test

import (
	"context"
	"log"
	"net/http"
	"time"

	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/grant/team/sqlstore"
)

// A service whose callers log in by the importer's own means. For signed
// requests, use [accounts.Signed] with the store as its Keys and Nonces.
func Example() {
	var loggedIn func(*http.Request) (userID string) // yours; "" for nobody

	ctx := context.Background()
	store, err := sqlstore.Open(ctx, "team.db")
	if err != nil {
		log.Fatal(err)
	}
	service, err := accounts.New(accounts.Config{
		Store: store,
		Authenticate: func(next accounts.MemberHandler) (http.Handler, error) {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				caller, err := grant.ParseRequester(loggedIn(r))
				if err != nil {
					http.Error(w, "log in first", http.StatusUnauthorized)
					return
				}
				next(w, r, caller)
			}), nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	go service.Run(ctx)
	web := &http.Server{
		Addr: "127.0.0.1:8470", Handler: service, ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute,
	}
	log.Fatal(web.ListenAndServe())
}
