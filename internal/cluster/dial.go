// Package cluster joins a Temporal cluster that Tidemark does not run itself.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

// Options turns the config into a client's settings. Under a profile, the SDK's
// own file and TEMPORAL_* variables supply whatever the config leaves out.
func Options(t config.Temporal) (options client.Options, err error) {
	if t.Profile != "" {
		var request envconfig.LoadClientOptionsRequest
		if t.Profile != envconfig.DefaultConfigFileProfile { // which need not be in any file
			request.ConfigFileProfile = t.Profile
		}
		if options, err = envconfig.LoadClientOptions(request); err != nil {
			return options, fmt.Errorf("temporal.profile: %w", err)
		}
	}
	options.HostPort = cmp.Or(t.Address, options.HostPort, client.DefaultHostPort)
	options.Namespace = cmp.Or(t.Namespace, options.Namespace, config.DefaultNamespace)
	if t.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(t.APIKey)
	}
	secure, err := t.TLS.Config()
	if secure != nil {
		options.ConnectionOptions.TLS, options.ConnectionOptions.TLSDisabled = secure, false
	}
	if t.Plaintext {
		options.ConnectionOptions.TLS, options.ConnectionOptions.TLSDisabled = nil, true
	}
	return options, err
}

// Dial connects, and makes sure that the namespace has Tidemark's search attributes.
func Dial(ctx context.Context, options client.Options) (client.Client, error) {
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, ontology.Failf(ontology.CodeUnavailable, "Temporal at %s: %v", options.HostPort, err)
	}
	if err := ensureAttributes(ctx, c, options.Namespace); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

var attributes = map[string]enums.IndexedValueType{
	ontology.AttributeRunID:    enums.INDEXED_VALUE_TYPE_KEYWORD,
	ontology.AttributeWorkflow: enums.INDEXED_VALUE_TYPE_KEYWORD,
	ontology.AttributeWaiting:  enums.INDEXED_VALUE_TYPE_BOOL,
}

// ensureAttributes registers the search attributes that are missing. If it may not, its error gives the command.
func ensureAttributes(ctx context.Context, c client.Client, namespace string) error {
	missing, err := missingAttributes(ctx, c, namespace)
	if len(missing) == 0 {
		return err
	}
	_, refusal := c.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{Namespace: namespace, SearchAttributes: missing})
	if refusal == nil || errors.As(refusal, new(*serviceerror.AlreadyExists)) { // another worker may have been first
		if refusal = awaitAttributes(ctx, c, namespace); refusal == nil {
			return nil
		}
	}
	var command strings.Builder
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		fmt.Fprintf(&command, " --name %s --type %s", name, missing[name])
	}
	return ontology.Failf(ontology.CodeDenied, "could not register Tidemark's search attributes (%v). Have an administrator run:\n"+
		"temporal operator search-attribute create --namespace %s%s", refusal, namespace, &command)
}

// missingAttributes asks by querying, which needs no more rights than a worker has.
func missingAttributes(ctx context.Context, c client.Client, namespace string) (map[string]enums.IndexedValueType, error) {
	missing := map[string]enums.IndexedValueType{}
	for name, kind := range attributes {
		query := name + ` = "none"`
		if kind == enums.INDEXED_VALUE_TYPE_BOOL {
			query = name + ` = true`
		}
		_, err := c.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Namespace: namespace, Query: query, PageSize: 1})
		switch {
		case errors.As(err, new(*serviceerror.InvalidArgument)):
			missing[name] = kind
		case errors.As(err, new(*serviceerror.NamespaceNotFound)):
			return nil, ontology.Failf(ontology.CodeNotFound, "Temporal has no namespace %q. Create it with:\n"+
				"temporal operator namespace create --namespace %[1]s --retention 720h", namespace)
		case err != nil:
			return nil, ontology.Failf(ontology.CodeUnavailable, "Temporal's namespace %q: %v", namespace, err)
		}
	}
	return missing, nil
}

// awaitAttributes waits for the server's caches, so that the first run is not refused.
func awaitAttributes(ctx context.Context, c client.Client, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		if missing, err := missingAttributes(ctx, c, namespace); len(missing) == 0 {
			return err
		}
		time.Sleep(500 * time.Millisecond)
	}
}
