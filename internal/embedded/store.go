package embedded

import (
	"context"
	"database/sql"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jmoiron/sqlx"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/persistence"
	"go.temporal.io/server/common/persistence/serialization"
	serversql "go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/common/resolver"
	sqliteschema "go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tidemark-run/tidemark/internal/sqlitefile"
	"github.com/tidemark-run/tidemark/ontology"
)

// lowerBounds lets SQLite seek to where a page of timers or of a history starts. The plugin
// puts that bound inside an OR, so each read would first pass over every row before it.
// In each clause, it gives the first and third parameters the same value.
var lowerBounds = strings.NewReplacer(
	`((visibility_timestamp >= ? AND task_id >= ?) OR visibility_timestamp > ?)`, `visibility_timestamp >= ? AND (task_id >= ? OR visibility_timestamp > ?)`,
	`((node_id = ? AND txn_id > ?) OR node_id > ?)`, `node_id >= ? AND (txn_id > ? OR node_id > ?)`,
)

// pools numbers those that the plugin has adopted in this process.
var pools atomic.Int64

// store is the server's database, and the settings that lead its SQLite plugin there.
type store struct {
	db     *sqlitefile.File
	config *config.SQL
	// plugin is the server's view of db, and within its view inside a write.
	plugin, within sqlplugin.DB
}

func openStore(ctx context.Context, options Options) (_ *store, err error) {
	s := &store{}
	if s.db, err = sqlitefile.Open(options.Path, sqlitefile.Options{Pragmas: []string{sqlitefile.SmallPages}, Rewrite: lowerBounds.Replace}); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = s.db.Close()
		}
	}()
	if err := migrate(ctx, s.db.DB); err != nil {
		return nil, err
	}
	if s.config, s.plugin, err = adopt(s.db.DB); err != nil {
		return nil, err
	}
	if _, s.within, err = adopt(s.db.Within); err != nil {
		return nil, err
	}
	return s, s.ensureNamespace(ctx, options)
}

// adopt returns settings with which the plugin uses db. The plugin takes no driver, but
// it keeps one pool for each data source for good, so it is enough to swap that pool once.
func adopt(db *sql.DB) (*config.SQL, sqlplugin.DB, error) {
	settings := &config.SQL{
		PluginName: sqlite.PluginName,
		// These name an empty database in memory, different for each pool.
		DatabaseName:      "temporal",
		ConnectAttributes: map[string]string{"vfs": "memdb", "user_version": strconv.FormatInt(pools.Add(1), 10)},
	}
	plugin, err := serversql.NewSQLDB(sqlplugin.DbKindMain, settings, resolver.NewNoopResolver(), log.NewNoopLogger(), metrics.NoopMetricsHandler)
	if err != nil {
		return nil, nil, err
	}
	field := reflect.ValueOf(plugin).Elem().FieldByName("db")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*sqlx.DB]() {
		return nil, nil, errors.New("this version of Temporal's SQLite plugin is not supported")
	}
	pool := (*sqlx.DB)(field.UnsafePointer())
	placeholder := pool.DB
	pool.DB = db
	return settings, plugin, placeholder.Close()
}

// ensureNamespace creates the namespace, or brings its retention up to date.
func (s *store) ensureNamespace(ctx context.Context, options Options) error {
	fresh, err := sqliteschema.NewNamespaceConfig(clusterName, options.Namespace, false, nil)
	if err != nil {
		return err
	}
	retention := durationpb.New(options.Retention)
	fresh.Detail.Config.Retention = retention
	// The columns are fixed, so that keptIndexes can name their indexes.
	fresh.Detail.Config.CustomSearchAttributeAliases = map[string]string{
		"Keyword01": ontology.AttributeRunID,
		"Keyword02": ontology.AttributeWorkflow,
		"Bool01":    ontology.AttributeWaiting,
	}
	if err := sqliteschema.CreateNamespaces(s.config, fresh); err != nil {
		return err
	}
	found, err := s.plugin.SelectFromNamespace(ctx, sqlplugin.NamespaceFilter{Name: &options.Namespace})
	if err != nil {
		return err
	}
	row, serializer := &found[0], serialization.NewSerializer()
	detail, err := serializer.NamespaceDetailFromBlob(persistence.NewDataBlob(row.Data, row.DataEncoding))
	if err != nil || detail.Config.Retention.AsDuration() == options.Retention {
		return err
	}
	detail.Config.Retention = retention
	blob, err := serializer.NamespaceDetailToBlob(detail)
	if err != nil {
		return err
	}
	row.Data, row.DataEncoding = blob.Data, blob.EncodingType.String()
	_, err = s.plugin.UpdateNamespace(ctx, row)
	return err
}
