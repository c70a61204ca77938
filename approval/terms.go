package approval

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/grantwire/grantwire/envelope"
)

// Terms are the authority that an operation runs under. A yes holds only under the
// terms that it was asked with.
type Terms struct {
	// Service names where the operation runs, such as "billing-production". It is
	// required, and services that do not share a nonce store must not share a name:
	// one yes would run at each.
	Service string

	Session, Grant, Role string

	// Subject is who asks, if an identity provider has verified that.
	Subject string

	// Definition is what gives the operation's name its meaning, such as a tool's
	// description and schema.
	Definition []byte

	// Approvers, if there are any, are the only keys whose decisions count. There are at most 64.
	Approvers []envelope.PublicKey

	// Quorum is how many approvers must say yes. More than one needs a [Host].
	Quorum int
}

// maxApprovers bounds the Approvers and the Quorum of [Terms].
const maxApprovers = 64

// storedTerms are Terms as a request holds them.
type storedTerms struct {
	service, session, grant, role, subject string

	definition []byte   // its hash
	approvers  []string // sorted
	quorum     int      // 0 for 1
}

func (t Terms) stored() storedTerms {
	definition := sha256.Sum256(t.Definition)
	s := storedTerms{
		service: t.Service, session: t.Session, grant: t.Grant, role: t.Role, subject: t.Subject,
		definition: definition[:],
	}
	for _, key := range t.Approvers {
		s.approvers = append(s.approvers, key.String())
	}
	slices.Sort(s.approvers)
	s.approvers = slices.Compact(s.approvers)
	if t.Quorum != 1 {
		s.quorum = t.Quorum
	}
	return s
}

// HasTerms reports whether r was asked under these terms.
func (r Request) HasTerms(terms Terms) bool {
	t := terms.stored()
	return r.service == t.service && r.session == t.session &&
		r.grant == t.grant && r.role == t.role && r.subject == t.subject &&
		bytes.Equal(r.definition, t.definition) &&
		slices.Equal(r.approvers, t.approvers) && r.quorum == t.quorum
}
