package ontology

import (
	"errors"
	"fmt"
	"strings"
)

// Code names a kind of failure. Unlike a message, it holds no content.
type Code string

// Refusals: the request was not carried out.
const (
	CodeInvalid           Code = "invalid_request"
	CodeInvalidDefinition Code = "invalid_definition"
	CodeInvalidInput      Code = "invalid_input"
	CodeDefinitionMissing Code = "workflow_definition_missing"
	CodeNotFound          Code = "not_found"
	CodeUnauthenticated   Code = "unauthenticated"
	CodeDenied            Code = "permission_denied"
	CodeConflict          Code = "conflict"
	CodeLimit             Code = "limit_exceeded"
	CodeErased            Code = "content_erased"
	CodeUnavailable       Code = "unavailable"
	CodeInternal          Code = "internal_error"
)

// CodeRepeatsWrites refuses a retry until RepeatWrites is set. Its message lists the writes.
const CodeRepeatsWrites Code = "would_repeat_writes"

// Failures of a step or a run.
const (
	CodeModelUnavailable  Code = "model_unavailable"
	CodeModelRefused      Code = "model_refused"
	CodeContextOverflow   Code = "context_overflow"
	CodeTruncated         Code = "reply_truncated"
	CodeLeakedCall        Code = "tool_call_not_parsed"
	CodeNoAnswer          Code = "no_answer"
	CodeLoop              Code = "repeated_calls"
	CodeTurnLimit         Code = "turn_limit"
	CodeIterationLimit    Code = "iteration_limit"
	CodeBudget            Code = "budget_exceeded"
	CodeTimeout           Code = "timeout"
	CodeOutputInvalid     Code = "output_invalid"
	CodeExpression        Code = "expression_failed"
	CodeRequiredTool      Code = "required_tool_missing"
	CodeToolUnresolved    Code = "tool_unresolved"
	CodeServerUnavailable Code = "server_unavailable"
	CodeServerRefused     Code = "server_refused"
	CodeToolError         Code = "tool_error"
	CodeBadArguments      Code = "invalid_arguments"
	CodeOutOfScope        Code = "out_of_scope"
	CodeForbidden         Code = "forbidden"
	CodeObjection         Code = "model_objection"
	CodeRejected          Code = "rejected"
	CodeExpired           Code = "expired"
	CodeUnknownOutcome    Code = "unknown_outcome"
	CodeCrashLoop         Code = "crash_loop"
	CodeJournalBehind     Code = "journal_behind"
	CodeCancelled         Code = "cancelled"
	CodeTerminated        Code = "terminated"
)

// Failure is an error with a code. Its message may hold content: it goes to
// the caller and the journal, never to a log, a span, the graph or Temporal.
type Failure struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Step    string `json:"step,omitempty"`
	// Faults lists what is wrong with a refused document.
	Faults []Fault `json:"faults,omitempty"`
}

// Failf makes a Failure.
func Failf(code Code, format string, args ...any) *Failure {
	return &Failure{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (f *Failure) Error() string { return f.Message }

// WithoutContent returns the failure's code and step under a fixed message. Nil stays nil.
func (f *Failure) WithoutContent() *Failure {
	if f == nil {
		return nil
	}
	return &Failure{Code: f.Code, Step: f.Step, Message: strings.ReplaceAll(string(f.Code), "_", " ")}
}

// CodeOf returns the code of the Failure in err's chain, or CodeInternal.
func CodeOf(err error) Code {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Code
	}
	return CodeInternal
}

// Fault is one thing wrong with a document, and its place.
type Fault struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
	// Warning marks a fault that does not refuse the document.
	Warning bool `json:"warning,omitempty"`
}

func (f Fault) String() string {
	place := f.File
	if f.Line > 0 {
		place = fmt.Sprintf("%s:%d", place, f.Line)
	}
	if place != "" {
		place += ": "
	}
	if f.Warning {
		place += "warning: "
	}
	return place + f.Message
}

// Refusal turns the faults that are not warnings into one Failure, or returns nil.
func Refusal(code Code, faults []Fault) error {
	failure := &Failure{Code: code}
	var lines []string
	for _, fault := range faults {
		if !fault.Warning {
			failure.Faults = append(failure.Faults, fault)
			lines = append(lines, fault.String())
		}
	}
	if lines == nil {
		return nil
	}
	failure.Message = strings.Join(lines, "\n")
	return failure
}
