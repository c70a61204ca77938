package mcpguard_test

import (
	"context"
	"crypto/ed25519"
	"log/slog"
	"testing"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/approvals"
)

// A person decides on the requests of a real queue.
type person struct {
	queue    *approvals.Queue
	approver *approval.Approver
}

func never(*person, approval.Request)      {}
func always(p *person, r approval.Request) { _ = p.approve(r) } // a test that needs the yes fails without it
func refuse(p *person, r approval.Request) { _ = p.deny(r) }

// newPerson calls decide with each new request.
func newPerson(t testing.TB, decide func(*person, approval.Request)) *person {
	_, key, err := ed25519.GenerateKey(nil)
	p := &person{approver: must.Get(approval.NewApprover(must.Get(key, err)))}
	p.queue = must.Get(approvals.NewQueue(approvals.Config{
		Approvers: []envelope.PublicKey{p.approver.PublicKey()}, Logger: slog.New(slog.DiscardHandler),
		OnRequest: func(r approval.Request) { decide(p, r) },
	}))
	t.Cleanup(func() { must.Succeed(t, p.queue.Drain(context.Background())) })
	return p
}

func (p *person) approve(r approval.Request) error {
	return p.queue.Decide(context.Background(), r.Digest(), must.Get(p.approver.Approve(context.Background(), r)))
}

func (p *person) deny(r approval.Request) error {
	no := must.Get(p.approver.DenyBecause(context.Background(), r, "not today"))
	return p.queue.Decide(context.Background(), r.Digest(), no)
}

// asked returns every request that the person has had, oldest first.
func (p *person) asked() (requests []approval.Request) {
	for _, record := range must.Get(p.queue.Records(context.Background(), approval.Query{})).Records {
		requests = append(requests, record.Request)
	}
	return requests
}
