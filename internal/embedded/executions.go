package embedded

import (
	"context"
	"errors"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/persistence"
	"go.temporal.io/server/common/persistence/serialization"
	serversql "go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"

	"github.com/tidemark-run/tidemark/internal/sqlitefile"
)

// inOneCommit has a workflow's new events and its new state share a transaction. The stock store commits each apart.
func (s *store) inOneCommit(stock persistence.DataStoreFactory, logger log.Logger, serializer serialization.Serializer) (persistence.DataStoreFactory, error) {
	within, err := serversql.NewSQLExecutionStore(begun{s.within}, logger, serializer)
	return dataStores{stock, executions{file: s.db, within: within}}, err
}

type dataStores struct {
	persistence.DataStoreFactory
	executions executions
}

func (d dataStores) NewExecutionStore() (_ persistence.ExecutionStore, err error) {
	d.executions.ExecutionStore, err = d.DataStoreFactory.NewExecutionStore()
	return d.executions, err
}

type executions struct {
	persistence.ExecutionStore
	file *sqlitefile.File
	// within is the same store, for use inside a write of the file.
	within persistence.ExecutionStore
}

func (e executions) CreateWorkflowExecution(ctx context.Context, request *persistence.InternalCreateWorkflowExecutionRequest,
) (response *persistence.InternalCreateWorkflowExecutionResponse, err error) {
	err = e.write(ctx, func(ctx context.Context) (err error) {
		response, err = e.within.CreateWorkflowExecution(ctx, request)
		return err
	})
	return response, err
}

func (e executions) UpdateWorkflowExecution(ctx context.Context, request *persistence.InternalUpdateWorkflowExecutionRequest) error {
	return e.write(ctx, func(ctx context.Context) error { return e.within.UpdateWorkflowExecution(ctx, request) })
}

// write reports a failed commit as the stock store does. The server reads what to do next from an error's type.
func (e executions) write(ctx context.Context, change func(context.Context) error) error {
	write := e.file.Write
	if isInterim(ctx) {
		write = e.file.WriteSoon
	}
	var refusal error
	err := write(func() error {
		refusal = change(context.WithoutCancel(ctx)) // database/sql spends a goroutine on each cancellable query
		return refusal
	})
	if err != nil && !errors.Is(err, refusal) {
		return serviceerror.NewUnavailablef("commit a workflow's change: %v", err)
	}
	return err
}

// begun is the database inside a write, which commits or rolls back as its function ends.
type begun struct{ sqlplugin.DB }

func (b begun) BeginTx(context.Context) (sqlplugin.Tx, error) { return b, nil }
func (begun) Commit() error                                   { return nil }
func (begun) Rollback() error                                 { return nil }
