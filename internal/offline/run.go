package offline

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark-run/tidemark/ontology"
)

// Result is how one test went.
type Result struct {
	File string `json:"file"`
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// Faults says where the run differed from the test.
	Faults     []ontology.Fault `json:"faults"`
	DurationMS int64            `json:"duration_ms"`
}

// Run runs the tests at paths whose names hold only. A faulty test file or definition is an error, and nothing runs.
func Run(ctx context.Context, paths []string, only string) ([]Result, error) {
	files, err := find(paths)
	if err != nil {
		return nil, err
	}
	var trials []trial
	for _, file := range files {
		p, err := load(file)
		if err != nil {
			return nil, err
		}
		for i, test := range p.Tests {
			if strings.Contains(test.Name, only) {
				trials = append(trials, trial{p, i})
			}
		}
	}
	if len(trials) == 0 {
		return nil, ontology.Failf(ontology.CodeNotFound, "no test has %q in its name", only)
	}
	results := make([]Result, len(trials))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, t := range trials {
		group.Go(func() (err error) {
			results[i], err = t.run(ctx)
			return err
		})
	}
	return results, group.Wait()
}

// trial is one test of a project.
type trial struct {
	*project
	index int
}

func (t trial) run(ctx context.Context) (Result, error) {
	began, test := time.Now(), t.Tests[t.index]
	s, err := t.open(ctx, test.script)
	if err != nil {
		return Result{}, err
	}
	defer s.close()
	seen, err := s.play(ctx)
	if err != nil {
		return Result{}, err
	}
	faults := t.judge(seen)
	return Result{File: t.file, Name: test.Name, OK: len(faults) == 0, Faults: faults, DurationMS: time.Since(began).Milliseconds()}, nil
}

const testMark = ".test"

// subject is the file that a test file is named after, or "" for any other file.
func subject(file string) string {
	extension := filepath.Ext(file)
	stem, marked := strings.CutSuffix(strings.TrimSuffix(file, extension), testMark)
	if !marked || !slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
		return ""
	}
	return stem + extension
}

// find lists test files: those given, those beside the definitions given, and those in the folders given.
func find(paths []string) (files []string, _ error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			extension := filepath.Ext(path)
			beside := strings.TrimSuffix(path, extension) + testMark + extension
			if _, err := os.Stat(beside); err == nil {
				path = beside
			}
			files = append(files, path)
			continue
		}
		found, err := search(path)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

func search(folder string) (files []string, err error) {
	err = fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && path != "." && (entry.Name()[0] == '.' || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir() && subject(path) != "":
			files = append(files, filepath.Join(folder, path))
		}
		return err
	})
	if err == nil && len(files) == 0 {
		err = ontology.Failf(ontology.CodeNotFound, "%s holds no test: a test file is named NAME%s.yaml", folder, testMark)
	}
	return files, err
}
