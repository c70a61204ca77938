package approvals

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/sqlnonce"
)

type approved struct {
	Request  approval.Request
	Decision approval.Decision
}

var approver = must.Get(approval.NewApprover(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))

func TestMain(m *testing.M) {
	if store := os.Getenv("GRANTWIRE_TEST_RUNNER"); store != "" {
		runAll(store)
		return
	}
	m.Run()
}

// runAll tries each approval on standard input, and prints those that it runs.
func runAll(store string) {
	ctx := context.Background()
	var spent envelope.NonceStore
	if strings.HasPrefix(store, "postgres") {
		spent = must.Get(sqlnonce.Open(ctx, must.Get(sql.Open("pgx", store)),
			sqlnonce.Config{Dialect: sqlnonce.PostgreSQL}))
	} else {
		spent = must.Get(envelope.OpenDirStore(envelope.DirConfig{Path: store}))
	}
	var all []approved
	must.Get(0, json.NewDecoder(os.Stdin).Decode(&all))
	gate := must.Get(approval.NewGate(spent, approver.PublicKey()))
	for _, a := range all {
		op, err := gate.Spend(ctx, a.Request, a.Decision, approval.Terms{Service: "runner"})
		if !errors.Is(err, approval.ErrSpent) {
			fmt.Printf("%s\n", must.Get(op, err).Arguments)
		}
	}
}

func TestRacingAndKilledProcessesRunNothingTwice(t *testing.T) {
	t.Run("directory", func(t *testing.T) { race(t, filepath.Join(t.TempDir(), "spent")) })
	t.Run("postgresql", func(t *testing.T) { race(t, pgtest.URL(t)) })
}

func race(t *testing.T, store string) {
	const requests, runners, killsEach = 150, 4, 5
	var all []approved
	for i := range requests {
		r := must.Get(approval.Ask(approval.Operation{Name: "run", Arguments: fmt.Append(nil, i)},
			approval.Terms{Service: "runner"}, ""))
		for range 2 { // each is approved twice
			all = append(all, approved{r, must.Get(approver.Approve(t.Context(), r))})
		}
	}
	input := string(must.Get(json.Marshal(all)))

	var mu sync.Mutex
	var running sync.WaitGroup
	ran, kills := map[string]int{}, 0
	for range runners {
		running.Go(func() {
			for life := range killsEach + 1 {
				cmd := exec.CommandContext(t.Context(), os.Args[0]) //nolint:gosec // this binary
				cmd.Env = append(os.Environ(), "GRANTWIRE_TEST_RUNNER="+store)
				cmd.Stdin = strings.NewReader(input)
				cmd.Stderr = os.Stderr
				lines := bufio.NewScanner(must.Get(cmd.StdoutPipe()))
				must.Get(0, cmd.Start())
				for left := rand.N(4); lines.Scan(); left-- { //nolint:gosec // when to kill
					mu.Lock()
					if ran[lines.Text()]++; left == 0 && life < killsEach && cmd.Process.Kill() == nil {
						kills++
					}
					mu.Unlock()
				}
				if err := cmd.Wait(); err != nil && cmd.ProcessState.Exited() {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	for call, times := range ran {
		if times != 1 {
			t.Errorf("call %s ran %d times", call, times)
		}
	}
	// A kill between the spending and the running loses that one call.
	if kills == 0 || len(ran) < requests-kills {
		t.Errorf("%d of %d calls ran, with %d kills", len(ran), requests, kills)
	}
}
