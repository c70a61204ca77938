package strict_test

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"time"

	"github.com/grantwire/grantwire/strict"
)

func Example() {
	type Deploy struct {
		Env  string
		TTL  int
		Note string
	}
	deploy := strict.Define("deploy-v1",
		strict.Required("env", func(d *Deploy) *string { return &d.Env }, strict.Enum("staging", "production")),
		strict.Required("ttl", func(d *Deploy) *int { return &d.TTL }, strict.Int(1, 3600)),
		strict.Optional("note", func(d *Deploy) *string { return &d.Note }, strict.Text(0, 256)),
	)

	data, err := deploy.Encode(Deploy{Env: "staging", TTL: 900, Note: `","env":"production`})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", data)

	_, err = deploy.Decode([]byte(`{"env":"staging","ttl":900,"env":"production"}`))
	fmt.Println(err)
	// Output:
	// {"env":"staging","ttl":900,"note":"\",\"env\":\"production"}
	// malformed: byte 27: field "env": the key is repeated
}

func ExampleMessage_Sign() {
	type Pass struct {
		User    string
		Expires time.Time
	}
	pass := strict.Define("pass-v1",
		strict.Required("user", func(p *Pass) *string { return &p.User }, strict.Text(1, 64)),
		strict.Required("expires", func(p *Pass) *time.Time { return &p.Expires }, strict.Time()),
	)
	oldKey, _, _ := ed25519.GenerateKey(nil)
	newKey, private, _ := ed25519.GenerateKey(nil)

	signed, err := pass.Sign(private, Pass{"zoe", time.Now().Add(time.Hour).Truncate(time.Millisecond)})
	if err != nil {
		log.Fatal(err)
	}

	got, err := pass.Verify(signed, oldKey, newKey)
	if err != nil || time.Now().After(got.Value.Expires) {
		log.Fatal("refused")
	}
	fmt.Println(got.Value.User, "with key", got.KeyIndex)
	// Output: zoe with key 1
}

func ExampleAdded() {
	type Job struct {
		Name     string
		Priority int
	}
	name := strict.Required("name", func(j *Job) *string { return &j.Name }, strict.Text(1, 64))
	before := strict.Define("job-v1", name)
	after := strict.Define("job-v1", name,
		strict.Added("priority", func(j *Job) *int { return &j.Priority }, strict.Int(1, 9)))
	public, private, _ := ed25519.GenerateKey(nil)

	old, _ := before.Sign(private, Job{Name: "backup"})
	got, err := after.Verify(old, public)
	fmt.Println(got.Value, err)

	urgent, _ := after.Sign(private, Job{Name: "backup", Priority: 9})
	_, err = before.Verify(urgent, public)
	fmt.Println(errors.Is(err, strict.ErrMalformed))
	// Output:
	// {backup 0} <nil>
	// true
}

func ExampleVersions() {
	type Job struct {
		Host  string   // in version 1
		Hosts []string // in version 2
	}
	host := strict.Text(1, 253)
	v1 := strict.Define("job-v1", strict.Required("host", func(j *Job) *string { return &j.Host }, host))
	v2 := strict.Define("job-v2",
		strict.Required("hosts", func(j *Job) *[]string { return &j.Hosts }, strict.List(1, 8, host)))
	public, private, _ := ed25519.GenerateKey(nil)
	signed, _ := v2.Sign(private, Job{Hosts: []string{"web-1", "web-2"}})

	got, err := strict.Versions[Job]{v1, v2}.Verify(signed, public)
	fmt.Println(got.Name, got.Value.Hosts, err)
	// Output: job-v2 [web-1 web-2] <nil>
}

func ExampleMap() {
	type Quota struct{ Limits map[string]int }
	quota := strict.Define("quota-v1", strict.Required("limits", func(q *Quota) *map[string]int { return &q.Limits },
		strict.Map(0, 8, strict.Text(1, 32), strict.Int(0, 1000))))

	data, _ := quota.Encode(Quota{map[string]int{"memory": 64, "cpu": 4}})
	fmt.Printf("%s\n", data)

	_, err := quota.Decode([]byte(`{"limits":{"cpu":4,"CPU":1000}}`))
	fmt.Println(err)
	// Output:
	// {"limits":{"cpu":4,"memory":64}}
	// invalid value: byte 19: field "limits": a key: must differ from the others in more than letter case
}

func ExampleParsed() {
	type Peer struct{ Address netip.Addr }
	peer := strict.Define("peer-v1", strict.Required("address", func(p *Peer) *netip.Addr { return &p.Address },
		strict.Parsed(strict.Text(1, 45), netip.ParseAddr, netip.Addr.String)))

	fmt.Println(peer.Decode([]byte(`{"address":"::1"}`)))
	_, err := peer.Decode([]byte(`{"address":"0::1"}`))
	fmt.Println(err)
	// Output:
	// {::1} <nil>
	// invalid value: byte 11: field "address": must be spelled as the field's format function spells it
}

func ExampleMessage_Describe() {
	type Comment struct {
		Issue int
		Body  string
	}
	comment := strict.Define("comment-v1",
		strict.Required("issue", func(c *Comment) *int { return &c.Issue }, strict.Int(1, 1_000_000)),
		strict.Optional("body", func(c *Comment) *string { return &c.Body }, strict.Lines(0, 4096)),
	)
	fmt.Printf("%s", comment.Describe())
	// Output:
	// {
	//   "format": "grantwire strict v1",
	//   "name": "comment-v1",
	//   "max_size": 24778,
	//   "fields": [
	//     {"key":"issue","presence":"required","type":"int","min":"1","max":"1000000"},
	//     {"key":"body","presence":"optional","type":"lines","most":4096,"zero":""}
	//   ]
	// }
}
