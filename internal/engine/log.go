package engine

import (
	"io"
	"log/slog"
	"os"
)

// maxLogBytes bounds engine.log and its one predecessor.
const maxLogBytes = 10 << 20

// boundedLog appends to a file, and moves its text to NAME.1 when it is full. It copies
// and truncates, because the file is also the process's stderr, where a crash is reported.
// The slog handler serialises its writes.
type boundedLog struct {
	file  *os.File
	path  string
	limit int64
}

func (l boundedLog) Write(line []byte) (int, error) {
	if stat, err := l.file.Stat(); err == nil && stat.Size()+int64(len(line)) > l.limit {
		if old, err := os.ReadFile(l.path); err == nil {
			_ = os.WriteFile(l.path+".1", old, 0o600) // on a full disk, truncating matters more
		}
		if err := l.file.Truncate(0); err != nil {
			return 0, err
		}
	}
	return l.file.Write(line)
}

func newLog(out io.Writer) *slog.Logger {
	return slog.New(slog.NewJSONHandler(out, nil))
}
