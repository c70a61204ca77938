package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/seal"
)

func newInspectCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:   "inspect [TEXT]",
		Short: "Explain a control line, envelope, verdict or delivery; verifies nothing",
		Long: `Explain a control line, envelope, verdict or delivery field by field, or say
what is wrong and at which byte, counted from 0. The output of sign works too.

It verifies nothing: anyone can write what it shows. It never prints a password.
Without TEXT it reads standard input.`,
		Example: "  grantwire inspect 'mcp grant-v2 eyJsYWJlbCI6Ik15IEFnZW50Iiwic2NvcGVzIjoib2JzZXJ2ZSIsInR0bCI6OTAwfQ'",
		Args:    cli.Args(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				text, err := readStdinText(cmd)
				if err != nil {
					return err
				}
				args = []string{string(text)}
			}
			kind, fields, err := inspect(args[0])
			result := struct {
				Kind     string            `json:"kind"`
				Verified bool              `json:"verified"`
				Fields   map[string]string `json:"fields,omitempty"`
				Error    string            `json:"error,omitempty"`
			}{Kind: kind, Fields: map[string]string{}}
			if err != nil {
				result.Error = err.Error()
				return errors.Join(fmt.Errorf("not a valid %s: %w", kind, err), printResult(cmd, result))
			}
			lines := []string{kind}
			for _, f := range fields {
				result.Fields[f.name] = f.value
				lines = append(lines, f.String())
			}
			lines = append(lines, "Form only: this verifies nothing, and anyone could have written it.")
			return printResult(cmd, result, lines...)
		},
	})
}

type field struct{ name, value, note string }

func (f field) String() string {
	value := controlproto.Text(f.value).String()
	if f.name == "label" {
		value = `"` + value + `"`
	}
	if f.note != "" {
		value += " (" + f.note + ")"
	}
	return fmt.Sprintf("  %-15s %s", f.name, value)
}

// isLikeDelivery goes by the keys of the outer object, as far as it can be read.
func isLikeDelivery(text string) bool {
	var keys map[string]jsontext.Value
	_ = json.Unmarshal([]byte(text), &keys, jsontext.AllowDuplicateNames(true))
	return keys["k"] != nil && (keys["s"] != nil || len(keys) == 1)
}

func inspect(text string) (kind string, fields []field, err error) {
	var signed envelope.Signed
	switch start := strings.ToLower(strings.TrimSpace(text)); {
	case strings.HasPrefix(start, "pilot-verdict"):
		fields, err = inspectVerdict(trimLineEnd(text))
		return "verdict", fields, err
	case strings.HasPrefix(start, "pilot-"):
		fields, err = inspectEnvelope(trimLineEnd(text))
		return "envelope", fields, err
	case json.Unmarshal([]byte(text), &signed) == nil && signed.Envelope != "":
		fields, err = inspectEnvelope(signed.Envelope)
		return "envelope", fields, err
	case isLikeDelivery(text):
		fields, err = inspectDelivery([]byte(text))
		return "delivery", fields, err
	case strings.HasPrefix(start, "{") || strings.HasPrefix(start, "["):
		return "message", nil, errors.New("from byte 0: inspect does not know this JSON; " +
			"it reads a delivery, with k and s, or the output of sign")
	}
	fields, err = inspectLine(text)
	return "control line", fields, err
}

func inspectEnvelope(line string) ([]field, error) {
	e, err := envelope.Parse(line)
	return []field{
		{"address", e.Address.String(), ""},
		timeField("time", e.Time),
		{"nonce", e.Nonce.String(), ""},
		{"body_hash", e.BodyHash.String(), ""},
		{"audience", string(e.Audience), ""},
	}, err
}

func inspectVerdict(line string) ([]field, error) {
	v, err := envelope.ParseVerdict(line)
	return []field{
		{"envelope_hash", v.EnvelopeHash.String(), ""},
		{"address", v.Address.String(), ""},
		{"valid", strconv.FormatBool(v.Valid), "as the line claims"},
		{"online", strconv.FormatBool(v.Online), ""},
		{"network_member", strconv.FormatBool(v.Member), ""},
		timeField("last_seen", v.LastSeen),
		{"key_generation", fmt.Sprint(v.KeyGeneration), ""},
		timeField("verified_at", v.VerifiedAt),
	}, err
}

func timeField(name string, t envelope.UnixTime) field {
	const year10000 = 253402300800
	note := time.Unix(int64(t), 0).UTC().Format(time.RFC3339)
	if t == 0 {
		note = "unknown"
	} else if t >= year10000 {
		note = "past the year 9999: milliseconds, perhaps, where seconds must be"
	}
	return field{name, fmt.Sprint(t), note}
}

func inspectDelivery(text []byte) ([]field, error) {
	d, err := seal.ParseDelivery(text)
	if err != nil {
		return nil, err
	}
	k, s := d.Split()
	sealed, _ := wire.URL.Decode(strings.TrimPrefix(s, string(d.Version())+"."))
	suite, about, overhead := "P-256, HKDF-SHA256, AES-256-GCM", "a one-time key, which names no sender", 12+16
	if d.Version() == seal.V3 {
		suite = "HPKE with X-Wing, HKDF-SHA256, AES-256-GCM"
		about, overhead = "an encapsulated key, which names no sender", 16
	}
	return []field{
		{"version", string(d.Version()), suite},
		{"k", k, about},
		{"secret_bytes", strconv.Itoa(len(sealed) - overhead), "sealed in s"},
	}, nil
}

func inspectLine(text string) ([]field, error) {
	if !strings.Contains(text, "\n") { // as a shell hands it over
		text += "\n"
	}
	req, err := controlproto.Decoder{LegacyGrant: true}.Decode([]byte(text))
	if err != nil {
		return nil, locate(trimLineEnd(text), err)
	}
	fields := []field{{"verb", string(req.Verb()), ""}}
	switch req.Verb() {
	case controlproto.VerbGrant:
		grant := req.Grant()
		form, unit := field{"form", "grant-v2", ""}, "seconds"
		if strings.HasPrefix(text, "mcp grant ") {
			form = field{"form", "legacy", "a host refuses it unless it has turned that verb on"}
		}
		if grant.TTL.Seconds() == 0 {
			unit = "the host's default"
		}
		fields = append(fields, form,
			field{"label", string(grant.Label.Text()), ""},
			field{"scopes", joinScopes(grant.Scopes.List()), ""},
			field{"ttl", fmt.Sprint(grant.TTL.Seconds()), unit})
	case controlproto.VerbRevoke:
		fields = append(fields, field{"grant_id", req.GrantID().String(), ""})
	case controlproto.VerbRotate:
		fields = append(fields, field{"password", "[hidden]", ""})
	case controlproto.VerbResize:
		size := req.Size()
		fields = append(fields, field{"cols", fmt.Sprint(size.Cols), ""}, field{"rows", fmt.Sprint(size.Rows), ""})
	}
	return fields, nil
}

// validStart matches as much of a line as has the shape that its verb needs.
var validStart = regexp.MustCompile(`^(?:(?:ping|stop|attach|mcp list|mcp revoke-all)\b|` +
	`(?:rotate|mcp grant-v2) [\w-]*|` +
	`mcp revoke [\w-]{0,22}|resize(?: \d*){0,2}|mcp grant\b(?: [^ ]*){0,3}|mcp )?`)

// locate adds a place in the line to a refusal that has none. The decoder has
// decided; this only points.
func locate(line string, err error) error {
	if strings.HasPrefix(err.Error(), controlproto.ErrMalformed.Error()+": byte ") {
		return err
	}
	at := len(validStart.FindString(line))
	if at < len(line) || line == "" {
		return fmt.Errorf("at byte %d: %w", at, err)
	}
	fields := strings.SplitAfter(line, " ")
	bad := len(fields) - 1
	switch legacy := strings.HasPrefix(line, "mcp grant "); {
	case legacy && errors.Is(err, controlproto.ErrBadLabel):
		bad = 2
	case legacy && errors.Is(err, controlproto.ErrBadScopes):
		bad = 3
	case fields[0] == "resize ":
		if _, err := strconv.ParseUint(strings.TrimSpace(fields[1]), 10, 16); err != nil {
			bad = 1
		}
	}
	return fmt.Errorf("in the field at byte %d: %w", len(strings.Join(fields[:bad], "")), err)
}
