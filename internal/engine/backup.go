package engine

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

const configEntry = "config.yaml"

// backedUp lists a home's state. The journal comes last: a restore that has placed it is whole.
// A write-ahead log holds commits only if its engine was killed.
var backedUp = []string{
	config.KeyFile, tokenFile,
	temporalFile + "-wal", temporalFile,
	config.GraphFile + "-wal", config.GraphFile,
	config.JournalFile + "-wal", config.JournalFile,
}

// Backup writes an embedded home's config, key, token and databases to a new
// .tar.gz file. The databases must agree with one another, so see Offline.
func Backup(ctx context.Context, home config.Home, file string) error {
	cfg, err := config.Load(home.Config)
	if err != nil {
		return err
	}
	if !cfg.Temporal.Embedded() || cfg.Journal.URL != "" || cfg.Graph.URL != "" {
		return ontology.Failf(ontology.CodeInvalid, "this home uses outside stores: back them up with their own tools")
	}
	if !exists(home, config.JournalFile) {
		return ontology.Failf(ontology.CodeNotFound, "%s holds nothing to back up", home.Data)
	}
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer out.Close()
	whole := false
	err = Offline(ctx, home, func() error {
		err := errors.Join(pack(out, home), out.Sync())
		whole = err == nil
		return err
	})
	if !whole {
		_ = os.Remove(file) // err says what matters
	}
	return err
}

func pack(out io.Writer, home config.Home) error {
	zipped, err := gzip.NewWriterLevel(out, gzip.BestSpeed)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(zipped)
	for _, name := range append([]string{configEntry}, backedUp...) {
		if err := packFile(archive, name, placeOf(home, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

func packFile(archive *tar.Writer, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	stat, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: stat.Size(), ModTime: stat.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}

// Restore unpacks a backup into a home that has no journal. A config that the home already has stays.
func Restore(ctx context.Context, home config.Home, file string) error {
	occupied := func() error {
		if exists(home, config.JournalFile) {
			return ontology.Failf(ontology.CodeConflict, "%s already holds a journal: move that folder away, or restore into another --home", home.Data)
		}
		return nil
	}
	if err := occupied(); err != nil {
		return err
	}
	return Offline(ctx, home, func() error {
		staging, err := os.MkdirTemp(home.Data, ".restore-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(staging)
		if err := unpack(file, staging); err != nil {
			return ontology.Failf(ontology.CodeInvalid, "%s is not a whole Tidemark backup: %v", file, err)
		}
		if err := occupied(); err != nil {
			return err
		}
		return install(home, staging)
	})
}

func unpack(file, dir string) error {
	in, err := os.Open(file)
	if err != nil {
		return err
	}
	defer in.Close()
	zipped, err := gzip.NewReader(in)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(zipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if header.Name != configEntry && !slices.Contains(backedUp, header.Name) {
			return fmt.Errorf("it holds %q", header.Name)
		}
		out, err := os.OpenFile(filepath.Join(dir, header.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, archive)
		if err := errors.Join(err, out.Sync(), out.Close()); err != nil {
			return err
		}
	}
	if _, err := io.Copy(io.Discard, zipped); err != nil { // the checksum comes last
		return err
	}
	if !exists(config.Home{Data: dir}, config.JournalFile) {
		return errors.New("it holds no journal")
	}
	return nil
}

func install(home config.Home, staging string) error {
	if _, err := os.Stat(home.Config); errors.Is(err, fs.ErrNotExist) {
		if text, err := os.ReadFile(filepath.Join(staging, configEntry)); err == nil {
			// The config's folder may be on another file system.
			if err := (config.Home{Data: filepath.Dir(home.Config)}).Replace(filepath.Base(home.Config), text); err != nil {
				return err
			}
		}
	}
	for _, name := range backedUp {
		err := os.Rename(filepath.Join(staging, name), placeOf(home, name))
		if errors.Is(err, fs.ErrNotExist) { // then a leftover must not pass for part of the backup
			err = os.RemoveAll(placeOf(home, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func placeOf(home config.Home, name string) string {
	if name == configEntry {
		return home.Config
	}
	return filepath.Join(home.Data, name)
}

func exists(home config.Home, name string) bool {
	_, err := os.Stat(placeOf(home, name))
	return err == nil
}
