package embedded

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"go.temporal.io/server/schema"
	sqliteschema "go.temporal.io/server/schema/sqlite"
)

// keptIndexes serve the UI's usual filters and Tidemark's search attributes.
// The stock schema has 58 indexes, all written at every change to a workflow's
// listing. A filter on another attribute still works, by a scan.
var keptIndexes = []string{
	"default_idx", "by_workflow_id", "by_status", "by_temporal_namespace_division",
	"by_keyword_01", "by_keyword_02", "by_bool_01",
}

// migrate creates or upgrades the schema in one transaction, so a crash never leaves half of it.
func migrate(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.Exec(`CREATE TABLE IF NOT EXISTS tidemark_schema (part TEXT PRIMARY KEY, version TEXT NOT NULL)`); err != nil {
		return err
	}
	for part, version := range map[string]string{"temporal": sqliteschema.Version, "visibility": sqliteschema.VisibilityVersion} {
		if err := migratePart(tx, part, version); err != nil {
			return fmt.Errorf("%s schema: %w", part, err)
		}
	}
	if err := dropSpareIndexes(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func migratePart(tx *sql.Tx, part, want string) error {
	dir := "sqlite/v3/" + part
	var have string
	var scripts []string
	err := tx.QueryRow(`SELECT version FROM tidemark_schema WHERE part = ?`, part).Scan(&have)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		scripts = []string{dir + "/schema.sql"}
	case err != nil || have == want:
		return err
	default:
		if scripts, err = upgrades(dir, have, want); err != nil {
			return err
		}
	}
	for _, name := range scripts {
		script, err := fs.ReadFile(schema.Assets(), name)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(string(script)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	_, err = tx.Exec(`REPLACE INTO tidemark_schema VALUES (?, ?)`, part, want)
	return err
}

// upgrades lists the scripts that lead from one version to another, in order.
func upgrades(dir, have, want string) ([]string, error) {
	if compareVersions(have, want) > 0 {
		return nil, fmt.Errorf("version %s was written by a newer Tidemark, and this one knows up to %s", have, want)
	}
	manifests, err := fs.Glob(schema.Assets(), dir+"/versioned/v*/manifest.json")
	if err != nil {
		return nil, err
	}
	version := func(manifest string) string { return strings.TrimPrefix(path.Base(path.Dir(manifest)), "v") }
	slices.SortFunc(manifests, func(a, b string) int { return compareVersions(version(a), version(b)) })
	var scripts []string
	for _, name := range manifests {
		if compareVersions(version(name), have) <= 0 {
			continue
		}
		var manifest struct{ SchemaUpdateCqlFiles []string }
		data, err := fs.ReadFile(schema.Assets(), name)
		if err == nil {
			err = json.Unmarshal(data, &manifest)
		}
		if err != nil {
			return nil, err
		}
		for _, script := range manifest.SchemaUpdateCqlFiles {
			scripts = append(scripts, path.Join(path.Dir(name), script))
		}
	}
	if scripts == nil {
		return nil, fmt.Errorf("no upgrade leads from version %s to %s", have, want)
	}
	return scripts, nil
}

// compareVersions takes text that is no version for 0.
func compareVersions(a, b string) int {
	first, _ := semver.ParseTolerant(a)
	second, _ := semver.ParseTolerant(b)
	return first.Compare(second)
}

func dropSpareIndexes(tx *sql.Tx) error {
	var names string
	err := tx.QueryRow(`SELECT group_concat(name, ' ') FROM sqlite_schema
		WHERE type = 'index' AND tbl_name = 'executions_visibility' AND sql IS NOT NULL`).Scan(&names)
	for name := range strings.FieldsSeq(names) {
		if err == nil && !slices.Contains(keptIndexes, name) {
			_, err = tx.Exec(`DROP INDEX "` + name + `"`)
		}
	}
	return err
}
