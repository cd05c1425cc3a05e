package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tidemark-run/tidemark/ontology"
)

const (
	jsonType    = "application/json"
	problemType = "application/problem+json"
)

// Problem is the body of every error: problem details (RFC 9457) with a code and faults.
type Problem struct {
	Title  string           `json:"title"`
	Status int              `json:"status"`
	Detail string           `json:"detail"`
	Code   ontology.Code    `json:"code" doc:"What went wrong. Match on this, never on the detail."`
	Step   string           `json:"step,omitempty"`
	Faults []ontology.Fault `json:"faults,omitempty" doc:"What is wrong with a refused document, by file and line."`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (*Problem) ContentType(string) string { return problemType }

func newProblem(code ontology.Code, format string, args ...any) *Problem {
	return problemOf(ontology.Failf(code, format, args...))
}

func problemOf(failure *ontology.Failure) *Problem {
	status := failure.Code.HTTPStatus()
	return &Problem{http.StatusText(status), status, failure.Message, failure.Code, failure.Step, failure.Faults}
}

func (s *server) problemFor(ctx context.Context, operation string, err error) *Problem {
	return problemOf(s.svc.Public(ctx, operation, err))
}

func writeProblem(w http.ResponseWriter, problem *Problem) {
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(problem.Status)
	_, _ = w.Write(append(ontology.JSON(problem), '\n'))
}

// useProblems makes huma's own errors, which are all about a request that it could not read, Problems.
var useProblems = sync.OnceFunc(func() {
	huma.NewError = func(status int, message string, errs ...error) huma.StatusError {
		var details []string
		for _, err := range errs {
			if detail, ok := errors.AsType[*huma.ErrorDetail](err); ok {
				details = append(details, fmt.Sprintf("%s: %s", detail.Location, detail.Message))
			}
		}
		if details != nil {
			message = strings.Join(details, "; ")
		}
		if status == http.StatusRequestEntityTooLarge {
			return newProblem(ontology.CodeLimit, "%s", message)
		}
		return newProblem(ontology.CodeInvalid, "%s", message)
	}
})
