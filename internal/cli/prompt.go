package cli

import (
	"bufio"
	"context"
	"io"
	"strings"
)

// canAsk reports whether a question may be put to a person. Under --json, a program is reading.
func (a *app) canAsk() bool { return a.interactive && !a.json }

// prompt asks on stderr and returns the line typed. It fails with io.EOF when
// stdin ends, and with ctx's error when ctx does.
func (a *app) prompt(ctx context.Context, question string) (string, error) {
	if a.typed == nil {
		a.typed = make(chan string, 64) // room for what forgetTyped drops
		go func() {
			defer close(a.typed)
			for lines := bufio.NewScanner(a.stdin); lines.Scan(); {
				a.typed <- lines.Text()
			}
		}()
	}
	a.stderr.printf("%s ", question)
	select {
	case line, open := <-a.typed:
		if open {
			return strings.TrimSpace(line), nil
		}
		a.stderr.printf("\n")
		return "", io.EOF
	case <-ctx.Done():
		a.stderr.printf("\n")
		return "", ctx.Err()
	}
}

// forgetTyped drops the lines that no question has read, such as a late answer to one that was withdrawn.
func (a *app) forgetTyped() {
	for len(a.typed) > 0 {
		<-a.typed
	}
}

// choose asks until the answer is one of the options or its first letter. There is no default.
func (a *app) choose(ctx context.Context, question string, options ...string) (string, error) {
	question = a.stderr.paint(bold, question)
	for _, option := range options {
		question += " [" + option[:1] + "]" + option[1:]
	}
	for {
		answer, err := a.prompt(ctx, question+":")
		if err != nil {
			return "", err
		}
		for _, option := range options {
			if strings.EqualFold(answer, option) || strings.EqualFold(answer, option[:1]) {
				return option, nil
			}
		}
	}
}
