package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/ontology"
)

// Defaults of the settings that belong to no one route or server.
const (
	DefaultListen    = "127.0.0.1:7420"
	DefaultNamespace = "default"

	day = ontology.Duration(24 * time.Hour)
)

// Load reads, resolves and checks a config file. A missing file is an empty
// config. A refusal is an *ontology.Failure that lists every fault.
func Load(file string) (*Config, error) {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	return Parse(file, data)
}

// Parse is Load for text in hand. Relative paths start at file's folder.
func Parse(file string, data []byte) (*Config, error) {
	cfg := &Config{}
	if !blank(data) {
		if faults := cfg.decode(file, data); len(faults) > 0 {
			slices.SortStableFunc(faults, func(a, b ontology.Fault) int { return a.Line - b.Line })
			return nil, ontology.Refusal(ontology.CodeInvalid, faults)
		}
	}
	cfg.fillDefaults(filepath.Dir(file))
	return cfg, nil
}

func (c *Config) decode(file string, data []byte) []ontology.Fault {
	doc, faults := document.Parse(file, data)
	if doc == nil {
		return faults
	}
	refs := references{dir: filepath.Dir(file)}
	faults = append(faults, doc.MapStrings(refs.expand)...)
	faults = append(faults, doc.Decode(c)...)
	// A value that could not be resolved or decoded is reported once, not again as missing.
	reported := map[int]bool{}
	for _, fault := range faults {
		reported[fault.Line] = true
	}
	for _, fault := range c.check(doc) {
		if !reported[fault.Line] {
			faults = append(faults, fault)
		}
	}
	conceal := refs.concealer()
	for i := range faults {
		faults[i].Message = conceal.Replace(faults[i].Message)
	}
	return faults
}

// fillDefaults leaves Listen empty, since a busy default port is no error and
// a busy chosen one is, and Temporal.Namespace under a profile, which may name one.
func (c *Config) fillDefaults(dir string) {
	c.Retention.Transcripts = cmp.Or(c.Retention.Transcripts, 7*day)
	c.Retention.Content = cmp.Or(c.Retention.Content, 30*day)
	c.Retention.Traces = cmp.Or(c.Retention.Traces, 90*day)
	c.Retention.History = cmp.Or(c.Retention.History, 30*day)
	c.Worker.MaxSteps = cmp.Or(c.Worker.MaxSteps, 1000)
	c.Worker.IdleExit = cmp.Or(c.Worker.IdleExit, ontology.Duration(10*time.Minute))
	c.Temporal.TaskQueue = cmp.Or(c.Temporal.TaskQueue, ontology.TaskQueue)
	if c.Temporal.Profile == "" {
		c.Temporal.Namespace = cmp.Or(c.Temporal.Namespace, DefaultNamespace)
	}
	for name, server := range c.Servers {
		if server.Cwd != "" {
			server.Cwd = from(dir, server.Cwd)
		}
		if server.PathRoot != "" {
			server.PathRoot = from(dir, server.PathRoot)
		}
		c.Servers[name] = server
	}
}

// Fingerprint changes whenever a setting does, or a secret that the config names.
func (c *Config) Fingerprint() string {
	sum := sha256.Sum256(ontology.JSON(c))
	return hex.EncodeToString(sum[:])
}

// Embedded reports whether the engine runs its own Temporal server.
func (t Temporal) Embedded() bool { return t.Address == "" && t.Profile == "" }

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
