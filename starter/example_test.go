package starter_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/tidemark-run/tidemark/ontology"
	"github.com/tidemark-run/tidemark/starter"
)

// signoff runs examples/clients/signoff.yaml, whose one step is a gate.
var signoff = ontology.RunRequest{Workflow: "signoff", Inputs: map[string]json.RawMessage{"version": []byte(`"2.0.0"`)}}

// Start a run, wait until it needs a decision, approve, and read the output.
func Example() {
	ctx := context.Background()
	run, err := starter.Starter{Client: temporalClient}.Start(ctx, signoff)
	if err != nil {
		log.Fatal(err)
	}
	envelope, err := run.Wait(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(envelope.Status, envelope.ApprovalRequest.Reason)

	if err := run.Approve(ctx, envelope.ApprovalRequest.ApprovalID, "tested"); err != nil {
		log.Fatal(err)
	}
	if envelope, err = run.Result(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(envelope.Status, envelope.Output)
	// Output:
	// waiting Release version 2.0.0?
	// completed Version 2.0.0 was approved: tested
}

func ExampleRun_Cancel() {
	ctx := context.Background()
	run, err := starter.Starter{Client: temporalClient}.Start(ctx, signoff)
	if err != nil {
		log.Fatal(err)
	}
	if err := run.Cancel(ctx); err != nil {
		log.Fatal(err)
	}
	envelope, err := run.Result(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(envelope.Status)
	// Output: cancelled
}

// A request that Tidemark refuses is an error with a code.
func ExampleRun_Wait_refused() {
	ctx := context.Background()
	run, err := starter.Starter{Client: temporalClient}.Start(ctx, ontology.RunRequest{Workflow: "signoff"})
	if err != nil {
		log.Fatal(err)
	}
	_, err = run.Wait(ctx)
	fmt.Println(ontology.CodeOf(err))
	// Output: invalid_input
}
