package sqldb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"

	"github.com/grantwire/grantwire/sqlsafe"
)

// ErrNewerRelease is the refusal of a database that a newer release has migrated.
var ErrNewerRelease = errors.New("it is from a newer release; upgrade this program")

// A Schema is the tables of one store. Its names never change once released.
type Schema struct {
	// Migrations has the files migrations/*.sql, each for both dialects. In the
	// order of their names, they lead to versions 1, 2 and so on.
	Migrations fs.FS

	VersionTable string // has a row for each migration that was applied
	Lock         string // names the lock of migrations and of [Tx.LockStore]
}

func (s Schema) scripts() ([]string, error) {
	names, err := fs.Glob(s.Migrations, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	scripts := make([]string, len(names))
	for i, name := range names {
		script, err := fs.ReadFile(s.Migrations, name)
		if err != nil {
			return nil, err
		}
		scripts[i] = string(script)
	}
	return scripts, nil
}

// migrate checks the version and applies what is missing in one transaction, so
// instances that start together run one at a time, and a refusal changes nothing.
func (db *DB) migrate(ctx context.Context) error {
	scripts, err := db.schema.scripts()
	if err != nil {
		return err
	}
	table, version := db.schema.VersionTable, 0
	readVersion := `SELECT coalesce(max(version), 0) FROM ` + table
	// With the tables in place, the database's user needs no right to make one.
	if db.writes.QueryRowContext(ctx, readVersion).Scan(&version) == nil && version == len(scripts) {
		return nil
	}
	return db.Write(ctx, func(t *Tx) {
		t.LockStore()
		t.Exec(`CREATE TABLE IF NOT EXISTS ` + table + ` (version INTEGER NOT NULL PRIMARY KEY)`)
		t.Err = t.Query(readVersion).Scan(&version)
		t.Require(0 <= version && version <= len(scripts), ErrNewerRelease)
		if t.Err != nil || version == len(scripts) {
			return
		}
		if db.dialect == sqlsafe.PostgreSQL {
			t.lockTables(scripts[:version])
		}
		for ; version < len(scripts); version++ {
			t.Exec(scripts[version])
			t.Exec(`INSERT INTO `+table+` VALUES ($1)`, version+1)
		}
	})
}

var createTable = regexp.MustCompile(`(?m)^CREATE TABLE (\w+)`)

// lockTables locks the tables that the applied scripts made, before a migration
// changes any. An older release may be using them in any order, and PostgreSQL
// ends a deadlock after a second, perhaps by failing a revocation. So the migration
// gives way long before that, and [Open] tries it again.
func (t *Tx) lockTables(applied []string) {
	t.Exec(`SET LOCAL lock_timeout = '50ms'`)
	for _, script := range applied {
		for _, match := range createTable.FindAllStringSubmatch(script, -1) {
			t.Exec(`LOCK TABLE ` + match[1])
		}
	}
	if t.Err != nil {
		t.Err = fmt.Errorf("locking the tables for an upgrade, which a backup in progress prevents: %w", t.Err)
	}
}
