package policy

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/envelope"
)

// ErrBadRole is the class of the errors of [Roles.Check].
var ErrBadRole = errors.New("bad role")

var (
	roleName   = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)
	presetName = regexp.MustCompile(`(?i)^(observe|control|controlInterrupt)$`)
)

// Check reports every mistake in the declarations, such as a pattern that does
// not compile. A rule with a mistake passes nothing.
func (roles Roles) Check() error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(roles)) {
		role := roles[name]
		report := func(where string, err error) {
			if err != nil {
				errs = append(errs, fmt.Errorf("%w %q: %s: %w", ErrBadRole, name, where, err))
			}
		}
		if !roleName.MatchString(name) {
			report("name", errors.New("want 1 to 64 letters, digits, dots, hyphens or underscores"))
		}
		if presetName.MatchString(name) {
			report("name", errors.New("it is reserved for a preset; choose another"))
		}
		if role.TTL != 0 && role.TTL < time.Second {
			report("TTL", errors.New("want at least one second"))
		}
		report("Resources", role.Resources.err)
		for tool, t := range role.Tools {
			report(fmt.Sprintf("tool %q", tool), t.mistake())
		}
		for prompt, args := range role.Prompts {
			report(fmt.Sprintf("prompt %q", prompt), args.mistake())
		}
	}
	return errors.Join(errs...)
}

func (t Tool) mistake() error {
	approvers := map[envelope.PublicKey]bool{}
	for _, key := range t.Approvers {
		if key == (envelope.PublicKey{}) || approvers[key] {
			return errors.New("one of its Approvers is the zero key, or is there twice")
		}
		approvers[key] = true
	}
	_, keyListed := t.Args[t.IdempotencyKey]
	switch {
	case (len(approvers) > 0 || t.Quorum != 0) && !t.Ask && t.Decide.decide == nil:
		return errors.New("it has Approvers or a Quorum, but would run without approval; set Ask or Decide")
	case t.Quorum < 0 || len(approvers) > 0 && t.Quorum > len(approvers):
		return errors.New("its Quorum is negative, or more than its Approvers")
	case t.IdempotencyKey != "" && !t.Ask:
		return errors.New("an IdempotencyKey needs Ask")
	case t.IdempotencyKey != "" && t.Args != nil && !keyListed:
		return fmt.Errorf("its IdempotencyKey %q is not among its Args", t.IdempotencyKey)
	}
	return errors.Join(t.Decide.err, t.Args.mistake())
}

func (args Args) mistake() error {
	for _, name := range args.names() {
		if err := args[name].mistake(); err != nil {
			return fmt.Errorf("argument %q: %w", name, err)
		}
	}
	return nil
}

// A Server is what an MCP server lists.
type Server struct {
	Tools   map[string]jsontext.Value // the input schema of each
	Prompts map[string][]string       // the names of each one's arguments
}

// CheckServer compares the names in a role with a server's.
//
// It fails where a wrong name would leave something without its rule: if the role allows
// every tool or prompt, as [Everything] does, and names one that the server lacks; and
// if it has a rule for an argument that the server does not list. (A schema that does
// not list its arguments in "properties" alone could have any.) Any other name that is
// missing allows nothing, and may be added later, so it is only a warning.
func (r Role) CheckServer(server Server) (warnings []string, _ error) {
	var errs []error
	missing := func(kind, name, method string) {
		text := fmt.Sprintf("the server has no %s %q", kind, name)
		if !slices.Contains(r.Methods, method) {
			warnings = append(warnings, text)
			return
		}
		errs = append(errs, fmt.Errorf("%s, and the role allows every %s that it does not name; "+
			"correct the name, or add the %[2]s first", text, kind))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Tools)) {
		if schema, has := server.Tools[name]; !has {
			missing("tool", name, callTool)
		} else if err := r.Tools[name].checkSchema(schema); err != nil {
			errs = append(errs, fmt.Errorf("tool %q: %w", name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Prompts)) {
		listed, has := server.Prompts[name]
		if !has {
			missing("prompt", name, getPrompt)
		} else if err := checkNames(r.Prompts[name].names(), listed); err != nil && len(listed) > 0 {
			errs = append(errs, fmt.Errorf("prompt %q: %w", name, err))
		}
	}
	return warnings, errors.Join(errs...)
}

// checkSchema fails if the tool's rules name an argument that its input schema lacks.
func (t Tool) checkSchema(schema jsontext.Value) error {
	names := t.Args.names()
	if t.IdempotencyKey != "" {
		names = append(names, t.IdempotencyKey)
	}
	if len(names) == 0 {
		return nil
	}
	var keywords, properties map[string]jsontext.Value
	err := json.Unmarshal(schema, &keywords)
	if err == nil && keywords["properties"] != nil {
		err = json.Unmarshal(keywords["properties"], &properties)
	}
	if err != nil {
		return fmt.Errorf("reading its input schema: %w", err)
	}
	for _, keyword := range otherProperties {
		if value := keywords[keyword]; value != nil && value.Kind() != 'f' {
			return nil
		}
	}
	if len(properties) == 0 && keywords["additionalProperties"] == nil {
		return nil
	}
	return checkNames(names, slices.Sorted(maps.Keys(properties)))
}

// otherProperties are the keywords with which a schema can name more arguments.
var otherProperties = []string{
	"additionalProperties", "patternProperties", "unevaluatedProperties", "dependentSchemas",
	"$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "then", "else",
}

func (args Args) names() []string { return slices.Sorted(maps.Keys(args)) }

func checkNames(names, listed []string) error {
	for _, name := range names {
		if !slices.Contains(listed, name) {
			return fmt.Errorf("the role names the argument %q, but the server lists only %q", name, listed)
		}
	}
	return nil
}
