package approvalhttp_test

import (
	"log"
	"net/http"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/approvalhttp"
	"github.com/grantwire/grantwire/envelope"
)

var (
	queue     approval.Host       // such as an approvals.Queue
	nonces    envelope.NonceStore // such as a sqlnonce.Store on the queue's database
	approvers []envelope.PublicKey
)

// Each replica runs this behind a load balancer that ends TLS. An approver then runs
//
//	grantwire mcp review https://tools.example.com/approvals/billing
func ExampleNewHandler() {
	handler, err := approvalhttp.NewHandler(approvalhttp.Config{
		Host: queue, Approvers: approvers,
		PublicHosts: []string{"tools.example.com"},
		ID:          "billing", Nonces: nonces,
	})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle(handler.Path(), handler)
	server := &http.Server{Addr: ":8080", Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	log.Fatal(server.ListenAndServe())
}
