package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	o "github.com/tidemark-run/tidemark/ontology"
)

const (
	// maxDrafts bounds how often one request is changed to suit a server.
	maxDrafts = 12
	// maxSilences bounds how often the wait for a first token is doubled.
	maxSilences = 3
	// After its finish reason a stream gets usageGrace to send usage; after its
	// end, drainGrace to free the connection for reuse.
	usageGrace = 2 * time.Second
	drainGrace = 50 * time.Millisecond
)

// chat asks this route alone. Its error is an *Error, or ctx's own.
func (r *route) chat(ctx context.Context, q *Request) (reply Reply, err error) {
	ctx, span := r.watch.start(ctx, "chat")
	var server served
	defer func() {
		capture(span, q.Conversation, reply, err)
		r.watch.end(ctx, span, server.model, reply, err)
	}()

	c := classOf(q.Priority)
	if err := r.enter(ctx, c); err != nil {
		return Reply{}, err
	}
	defer r.leave(ctx, c)
	began, active := time.Now(), ctx
	if q.Timeout > 0 {
		var cancel context.CancelFunc
		active, cancel = context.WithTimeout(ctx, q.Timeout)
		defer cancel()
	}

	reply, failure := r.negotiate(active, q, &server)
	reply.Active = time.Since(began)
	switch {
	case failure == nil:
		return reply, nil
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case active.Err() != nil:
		return reply, r.failf(o.CodeTimeout, "no reply within the %s left of the timeout", q.Timeout.Round(time.Millisecond))
	}
	return reply, failure
}

// negotiate sends the request, and changes it for as long as the server's
// complaints say what to change. No request is sent twice.
func (r *route) negotiate(ctx context.Context, q *Request, server *served) (Reply, *Error) {
	var failure *Error
	if *server, failure = r.discover(ctx); failure != nil {
		return Reply{}, failure
	}
	c, without := q.Conversation, quirks(r.quirks.Load())
	d := r.draft(q, *server, without)
	if d.window > 0 && c.tokens(d.weight) > d.window*3/2 { // Ollama would drop messages without a word
		return Reply{}, r.overflow(d, c, nil)
	}
	for range maxDrafts {
		var reply Reply
		if reply, failure = r.exchange(ctx, q, d); failure == nil {
			r.quirks.Or(uint32(without & lasting)) // only now is it known that these were the cause
			return reply, nil
		}
		switch {
		case failure.Transient || failure.status == 0 || failure.status == http.StatusUnauthorized || failure.status == http.StatusForbidden:
			return Reply{}, failure
		case failure.Code == o.CodeLeakedCall:
			if looser := r.loosen(q, *server, &without, d, structureOnly); !bytes.Equal(looser.body, d.body) {
				d = looser // llama.cpp drops a grammar that does not compile, and then cannot parse what was written without it
				continue
			}
			usage := o.Usage{InputTokens: int64(c.tokens(d.weight))}
			return Reply{Usage: usage}.defective(o.CodeLeakedCall, adviceLeak("")), nil
		case failure.Code == o.CodeContextOverflow:
			smaller := r.shrink(q, server, without, d, failure)
			if !smaller.smallerThan(d) {
				return Reply{}, r.overflow(smaller, c, failure)
			}
			d = smaller
			continue
		case failure.status == http.StatusNotFound && r.Model == "":
			r.forget() // the server may have restarted with another model
			if now, err := r.discover(ctx); err == nil {
				*server = now
			}
		}
		next := r.amend(q, *server, &without, d, failure)
		if bytes.Equal(next.body, d.body) {
			break
		}
		d = next
	}
	return Reply{}, failure
}

// amend drafts a request without what the server complained of. It is the same
// request when the complaint names nothing that can be left out.
func (r *route) amend(q *Request, server served, without *quirks, refused *draft, failure *Error) *draft {
	for _, part := range refusedBy {
		if refused.uses&part.quirk != 0 && failure.says(part.words...) {
			*without |= part.quirk
			return r.draft(q, server, *without)
		}
	}
	if failure.says(saysGrammar...) {
		return r.loosen(q, server, without, refused, typesOnly)
	}
	return r.draft(q, server, *without)
}

// loosen drafts a request with simpler schemas, down to least, and after that with no response format.
func (r *route) loosen(q *Request, server served, without *quirks, refused *draft, least detail) *draft {
	for c := q.Conversation; c.detail < least; {
		c.detail, c.toolsWire = c.detail+1, nil
		if d := r.draft(q, server, *without); !bytes.Equal(d.body, refused.body) {
			return d
		}
	}
	*without |= noFormat
	return r.draft(q, server, *without)
}

// shrink learns from an overflow, and drafts a smaller request if there is one.
func (r *route) shrink(q *Request, server *served, without quirks, refused *draft, failure *Error) *draft {
	c := q.Conversation
	window, prompt := failure.stated()
	if prompt > c.tokens(refused.weight) {
		c.calibrate(refused.weight, prompt)
	}
	if window > 0 {
		server.window = min(window, cmp.Or(server.window, window))
		r.learn(*server)
	} else if server.window == 0 {
		c.ceiling = (c.tokens(refused.weight) + refused.maxTokens) * 2 / 3
	}
	d := r.draft(q, *server, without)
	for !d.smallerThan(refused) && c.density < maxDensity { // the estimate was too hopeful
		c.density *= 1.3
		d = r.draft(q, *server, without)
	}
	if !d.smallerThan(refused) {
		c.calibrate(refused.weight, max(prompt, int(float64(refused.weight)*defaultDensity)))
	}
	return d
}

func (r *route) overflow(d *draft, c *Conversation, cause *Error) *Error {
	const advice = "shorten the task, offer fewer tools, or give the server a larger context"
	if cause != nil && d.window == c.ceiling {
		return &Error{Failure: o.Failf(o.CodeContextOverflow, "%s (the request does not fit the context window: %s)", cause.Message, advice)}
	}
	return r.failf(o.CodeContextOverflow, "the request, of about %d tokens, and its reply do not fit the context window of %d tokens: %s",
		c.tokens(d.weight), d.window, advice)
}

// exchange is one HTTP request and its whole reply.
func (r *route) exchange(ctx context.Context, q *Request, d *draft) (Reply, *Error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	firstToken := r.stall << q.Conversation.silences
	stall := time.AfterFunc(firstToken, cancel)
	defer stall.Stop()

	a := answer{calls: callSet{offered: q.Conversation.offers}}
	response, err := r.send(ctx, http.MethodPost, "chat/completions", d.body, q.Priority)
	if err == nil {
		defer response.Body.Close()
		err = a.read(response.Body, func() {
			if a.finish == "" {
				stall.Reset(r.stall)
			} else {
				stall.Reset(min(r.stall, usageGrace))
			}
		})
	}
	if err != nil && ctx.Err() != nil {
		if a.size > 0 {
			return Reply{}, r.silent(r.stall)
		}
		// The server may still have been reading a long prompt, and would never get through it in the same time.
		q.Conversation.silences = min(q.Conversation.silences+1, maxSilences)
		return Reply{}, r.silent(firstToken)
	}
	if err != nil {
		return Reply{}, r.explain(err)
	}
	stall.Reset(drainGrace)
	_, _ = io.Copy(io.Discard, response.Body) // at worst the connection is not reused

	switch a.finish {
	case "":
		// A proxy may end a broken stream properly, but some servers never give a
		// finish reason. Only one that has never given any is believed, the second time.
		if r.givesFinish.Load() || !r.omitsFinish.Swap(true) {
			return Reply{}, r.explain(errCut)
		}
	case "abort", "error":
		return Reply{}, r.explain(errors.New("the server aborted the reply"))
	case "content_filter":
		return Reply{}, r.failf(o.CodeModelRefused, "the server's content filter stopped the reply")
	default:
		r.givesFinish.Store(true)
	}
	r.watch.finished(ctx, a.finish)
	return a.reply(d, q.Conversation), nil
}

func (r *route) silent(waited time.Duration) *Error {
	return r.failf(o.CodeModelUnavailable, "the server sent nothing for %s (raise the route's stall_timeout if it is only slow)", waited)
}
