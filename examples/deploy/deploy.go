// Package deploy moves the line "deploy ENV TTL NOTE..." onto package strict. On
// that line, a note with a newline could ask for a second deployment.
package deploy

import (
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/strict"
)

// An Env is where to deploy.
type Env string

// The environments.
const Staging, Production Env = "staging", "production"

// A Deploy asks for a deployment that is rolled back after TTL seconds.
type Deploy struct {
	Env  Env
	TTL  int
	Note string
}

// Started is the answer to a Deploy.
type Started struct{ ID int }

var request = strict.Define("deploy-v1",
	strict.Required("env", func(d *Deploy) *Env { return &d.Env }, strict.Enum(Staging, Production)),
	strict.Required("ttl", func(d *Deploy) *int { return &d.TTL }, strict.Int(1, 3600)),
	strict.Optional("note", func(d *Deploy) *string { return &d.Note }, strict.Text(0, 256)),
)

var result = strict.Define("started-v1",
	strict.Required("id", func(s *Started) *int { return &s.ID }, strict.Int(1, 1<<30)),
)

// Verb carries a Deploy on the control socket.
var Verb = controlproto.DefineVerb("deploy", request, result)
