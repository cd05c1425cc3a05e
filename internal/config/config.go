// Package config reads and checks a home's settings.
package config

import (
	"encoding/json"

	"github.com/tidemark-run/tidemark/ontology"
)

// DefaultRoute is the model route of a step that names none.
const DefaultRoute = "default"

// Config is config.yaml with its references resolved and its defaults filled in.
type Config struct {
	Models  map[string]Route  `json:"models,omitempty"`
	Servers map[string]Server `json:"mcpServers,omitempty"`
	// Policy is the action policy. The first rule that matches a call wins.
	Policy    []Rule    `json:"policy,omitempty"`
	ACL       []Grant   `json:"acl,omitempty"`
	Skills    Skills    `json:"skills,omitzero"`
	Search    Search    `json:"search,omitzero"`
	Notify    []Webhook `json:"notify,omitempty"`
	Retention Retention `json:"retention,omitzero"`
	Listen    string    `json:"listen,omitempty"`
	// PublicURL is the base of links to the console. Empty means the listener's own URL.
	PublicURL string `json:"public_url,omitempty"`
	// TLS is the listener's certificate. BehindProxy says that a proxy provides TLS instead.
	TLS         TLS  `json:"tls,omitzero"`
	BehindProxy bool `json:"behind_proxy,omitempty"`
	// Token replaces the home's generated token, so that several engines can share one.
	Token string `json:"token,omitempty"`
	// Keys are the deployment keys, newest first. Absent, the home's key file holds them.
	Keys      []string  `json:"keys,omitempty"`
	Temporal  Temporal  `json:"temporal,omitzero"`
	Journal   Journal   `json:"journal,omitzero"`
	Graph     Graph     `json:"graph,omitzero"`
	OIDC      OIDC      `json:"oidc,omitzero"`
	Worker    Worker    `json:"worker,omitzero"`
	Telemetry Telemetry `json:"telemetry,omitzero"`
}

// Route is one OpenAI-compatible endpoint.
type Route struct {
	BaseURL string `json:"base_url"`
	// Model may be empty when the server lists just one.
	Model  string `json:"model,omitempty"`
	APIKey string `json:"api_key,omitempty"`
	// MaxConcurrency bounds the requests in flight from one worker. Zero means 64.
	MaxConcurrency int                        `json:"max_concurrency,omitempty"`
	ExtraBody      map[string]json.RawMessage `json:"extra_body,omitempty"`
	Headers        map[string]string          `json:"headers,omitempty"`
	// ContextWindow is in tokens. Zero learns it from the server.
	ContextWindow int `json:"context_window,omitempty"`
	// Fallback names the route that serves while this one is down.
	Fallback string `json:"fallback,omitempty"`
	// StallTimeout bounds a reply's silence. Zero means 2 minutes.
	StallTimeout ontology.Duration `json:"stall_timeout,omitempty"`
	// SendPriority passes a run's priority to vLLM's scheduler.
	SendPriority bool `json:"send_priority,omitempty"`
	// Vision says that the model accepts images.
	Vision bool `json:"vision,omitempty"`
	TLS    TLS  `json:"tls,omitzero"`
}

// Server is one MCP server, as MCP clients write it.
type Server struct {
	// Type is stdio, http or sse. Empty follows from Command or URL.
	Type    string             `json:"type,omitempty"`
	Command string             `json:"command,omitempty"`
	Args    []string           `json:"args,omitempty"`
	Env     map[string]string  `json:"env,omitempty"`
	Cwd     string             `json:"cwd,omitempty"`
	URL     string             `json:"url,omitempty"`
	Headers map[string]string  `json:"headers,omitempty"`
	Auth    *ClientCredentials `json:"auth,omitempty"`
	TLS     TLS                `json:"tls,omitzero"`
	// Timeout is one call's deadline. Zero means 60 seconds.
	Timeout ontology.Duration `json:"timeout,omitempty"`
	// MaxConcurrency bounds the calls in flight from one worker. Zero means 64.
	MaxConcurrency int `json:"max_concurrency,omitempty"`
	// MaxWrites bounds those that are not read-only. Zero means 1 for stdio, else MaxConcurrency.
	MaxWrites int `json:"max_writes,omitempty"`
	// PathArgs names, for each tool, the arguments that are paths it writes to.
	// PathRoot is the folder to which a dispatch's scopes are relative.
	PathArgs map[string][]string `json:"path_args,omitempty"`
	PathRoot string              `json:"path_root,omitempty"`
}

// ClientCredentials is an OAuth client of an OIDC issuer.
type ClientCredentials struct {
	Issuer       string   `json:"issuer"`
	ClientID     string   `json:"client_id"`
	ClientSecret string   `json:"client_secret"`
	Scopes       []string `json:"scopes,omitempty"`
	Audience     string   `json:"audience,omitempty"`
}

// Rule is one line of the action policy.
type Rule struct {
	// Tools holds "server/tool" patterns, in which * matches any characters.
	Tools ontology.NameList `json:"tools"`
	// Tier may be empty in a rule that only sets Repeatable.
	Tier ontology.Tier `json:"tier,omitempty"`
	// When is an expression over args, workflow, step and principal.
	When       string   `json:"when,omitempty"`
	Approvers  []string `json:"approvers,omitempty"`
	Repeatable *bool    `json:"repeatable,omitempty"`
}

// Grant gives principals rights over the names that match its patterns.
type Grant struct {
	// Who holds "user:X", "group:Y", "token:Z" or "temporal-client".
	Who ontology.NameList `json:"who"`
	// Run, Read and Decide name workflows, skills and agents. Tools names "server/tool".
	Run    ontology.NameList `json:"run,omitempty"`
	Tools  ontology.NameList `json:"tools,omitempty"`
	Read   ontology.NameList `json:"read,omitempty"`
	Decide ontology.NameList `json:"decide,omitempty"`
}

// Skills holds the settings of ingested skills.
type Skills struct {
	// DefaultTools serve the skills that name no tools.
	DefaultTools []string `json:"default_tools,omitempty"`
}

// Search holds the settings of catalog search.
type Search struct {
	// Embedding names the route that makes vectors. Empty means full text alone.
	Embedding string `json:"embedding,omitempty"`
}

// Webhook receives content-free notices.
type Webhook struct {
	URL string `json:"url"`
	// On holds waiting, completed, failed, cancelled and tool_call.
	On     []string `json:"on,omitempty"`
	Secret string   `json:"secret,omitempty"`
}

// Retention says how long things are kept after their run closes.
type Retention struct {
	// Transcripts covers failed, cancelled and captured runs. Default: 7 days.
	Transcripts ontology.Duration `json:"transcripts,omitempty"`
	// Content covers inputs and outputs. Default: 30 days.
	Content ontology.Duration `json:"content,omitempty"`
	// Traces covers the graph's provenance. Default: 90 days.
	Traces ontology.Duration `json:"traces,omitempty"`
	// History covers the embedded Temporal server's histories. Default: 30 days.
	History ontology.Duration `json:"history,omitempty"`
}

// Temporal locates a Temporal cluster. With no address, the engine embeds one.
type Temporal struct {
	Address   string `json:"address,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	TaskQueue string `json:"task_queue,omitempty"`
	APIKey    string `json:"api_key,omitempty"`
	TLS       TLS    `json:"tls,omitzero"`
	// Plaintext sends the API key without TLS, which a key otherwise turns on.
	Plaintext bool `json:"plaintext,omitempty"`
	// Profile names a profile of the Temporal SDK's own configuration.
	Profile string `json:"profile,omitempty"`
	// UI is the base of links to the cluster's web UI.
	UI string `json:"ui,omitempty"`
	// Listen is the embedded server's address, on loopback. Empty takes a free port at each start.
	Listen string `json:"listen,omitempty"`
}

// Journal locates PostgreSQL. With no URL, the journal is a SQLite file.
type Journal struct {
	URL string `json:"url,omitempty"`
}

// Graph locates Neo4j. With no URL, the graph is a SQLite file.
type Graph struct {
	URL      string `json:"url,omitempty"`
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	Database string `json:"database,omitempty"`
}

// OIDC accepts an issuer's bearer tokens and, with a client, logs people in to the console.
type OIDC struct {
	Issuer       string `json:"issuer,omitempty"`
	Audience     string `json:"audience,omitempty"`
	ClientID     string `json:"client_id,omitempty"`
	ClientSecret string `json:"client_secret,omitempty"`
	// The claims default to sub, groups and tenant.
	UserClaim   string `json:"user_claim,omitempty"`
	GroupsClaim string `json:"groups_claim,omitempty"`
	TenantClaim string `json:"tenant_claim,omitempty"`
	// Admins holds the users and groups that get the admin scope.
	Admins []string `json:"admins,omitempty"`
}

// Worker sizes one worker.
type Worker struct {
	// MaxSteps bounds the steps under way at once. Default: 1,000.
	MaxSteps int `json:"max_steps,omitempty"`
	// IdleExit is how long an engine that the CLI started outlives its last work. Default: 10 minutes.
	IdleExit ontology.Duration `json:"idle_exit,omitempty"`
}

// Telemetry holds what the OTEL_* variables do not say.
type Telemetry struct {
	// CaptureContent puts prompts, arguments and results in spans.
	CaptureContent bool `json:"capture_content,omitempty"`
}
