package approval

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/grantwire/grantwire/approval/lifecycle"
)

// Surroundings are the other requests that bear on a decision. That they exist, and
// their states, are the host's word.
type Surroundings struct {
	Previous  *Record  // the step that the request follows
	Identical *Record  // the same call, if it ran lately
	Unspent   []Record // approved under any grant, and not started
	SameGrant []Record // its grant's other requests
}

// Display is [Request.Display] with the decisions so far, and a line for each
// request around it. Only those lines are cut short.
func (r Record) Display(columns int, around Surroundings) string {
	d, below := newDisplay(columns), newDisplay(columns)
	d.request(r.Request)
	below.decisions(r)
	below.surroundings(r, around)
	d.warnings = append(d.warnings, below.warnings...)
	return d.end(r.Request, below.String())
}

func (d *display) decisions(r Record) {
	if r.State == lifecycle.Pending && len(r.Decisions) == 0 {
		return
	}
	lines := []string{"state      " + d.state(r)}
	if r.State == lifecycle.Approved {
		lines = append(lines, "can start  until "+r.ExpiresAt().Format(time.RFC3339))
	}
	votes, err := r.Votes()
	if err != nil {
		d.warn("The host sent a decision whose signature does not hold.")
	}
	for _, vote := range votes {
		line := "no from    " + vote.By.String()
		if vote.Approved {
			line = "yes from   " + vote.By.String()
		}
		if lines = append(lines, line); vote.Reason != "" {
			lines = append(lines, "reason     "+d.quote(vote.Reason))
		}
	}
	d.section("So far", lines...)
}

// state quotes a state that the life cycle lacks, since it is the host's text.
func (d *display) state(r Record) string {
	if r.State == "" || strings.Trim(string(r.State), "abcdefghijklmnopqrstuvwxyz") != "" {
		return d.quote(string(r.State))
	}
	return string(r.State)
}

func (d *display) surroundings(r Record, around Surroundings) {
	const maxLines = 16
	shown := map[Digest]bool{r.Request.Digest(): true}
	list := func(title string, records ...Record) {
		records = slices.DeleteFunc(slices.Clone(records), func(o Record) bool { return shown[o.Request.Digest()] })
		var lines []string
		for i, other := range records {
			if shown[other.Request.Digest()] = true; i < maxLines {
				lines = append(lines, d.summary(other)...)
			}
		}
		if len(records) > maxLines {
			lines = append(lines, fmt.Sprintf("and %d more", len(records)-maxLines))
		}
		d.section(title, lines...)
	}
	if previous := around.Previous; previous != nil {
		list("The step before", *previous)
		if extra := previous.Request.Describe().Extra; extra != "" {
			d.line(d.clip("extra      ", extra))
		}
	}
	if same := around.Identical; same != nil && around.Previous == nil { // each step has the same arguments
		d.warn("An identical call already ran, at " + same.ChangedAt.UTC().Format(time.RFC3339) + ".")
	}

	var own, others []Record
	grant := r.Request.Describe().Grant
	for _, other := range around.Unspent {
		if other.Request.Describe().Grant != grant {
			others = append(others, other)
		} else if !shown[other.Request.Digest()] {
			own = append(own, other)
		}
	}
	if len(own) > 0 {
		d.warn("An approved call of this grant has not run. The agent can skip it.")
	}
	if slices.ContainsFunc(around.SameGrant, Record.lapsed) {
		d.warn("An earlier call of this grant got a yes, but never ran.")
	}
	list("Approved for this grant, not yet run", own...)
	list("This grant's other requests", around.SameGrant...)
	list("Approved for others, not yet run", others...)
}

// lapsed reports whether the request had a yes, and ended before its call started.
func (r Record) lapsed() bool {
	return (r.State == lifecycle.Expired || r.State == lifecycle.Void) && len(r.Decisions) > 0
}

// summary gives the start of another request's call, and what names it while it can be denied.
func (d *display) summary(r Record) []string {
	text := r.Request.Describe()
	lines := []string{d.clip(fmt.Sprintf("%-10s %s ", d.state(r), d.quote(text.Name)), text.Arguments)}
	if r.State.Waiting() {
		lines = append(lines, "           "+r.Request.Digest().String()[:MinPrefix])
	}
	return lines
}

// clip returns a heading and the start of some JSON, in one row.
func (d *display) clip(heading, json string) string {
	const most = 160
	end := 0
	for end < len(json) && end < most {
		end += tokenSize(json[end:])
	}
	var e escaper // its notes would be about another request
	text, row := heading+e.escape(json[:end]), display{width: min(d.width, most) - 2}
	if fits := row.fit(text); fits < len(text) || end < len(json) {
		return text[:fits] + "…"
	}
	return text
}
