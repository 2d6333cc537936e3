package queue

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/frisk/frisk/internal/core/policy"
	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/safetext"
)

// Scan is scan.Engine.Scan, on a worker. Every failure is a problem in the result.
func (c *Client) Scan(ctx context.Context, in scan.Input, pol *policy.Policy) result.Tree {
	j := &job{Name: safetext.UTF8(in.Name), Policy: *pol}
	if in.Around != nil && c.set != "" {
		j.Ask, j.Place = c.asking.Subject, safetext.UTF8(in.Place)
	}
	if err := c.staged.Acquire(ctx, 1); err != nil {
		return scan.Unread(ctx, in.Name, err, pol)
	}
	file, err := in.Stage(ctx, c.run, pol, false)
	if err != nil {
		c.staged.Release(1)
		return scan.Unread(ctx, in.Name, err, pol)
	}
	j.Digest, j.Size = file.Digest, file.Size
	r, err := c.submit(ctx, j, in, file)
	switch {
	case err != nil:
		r = &reply{Problem: problem(result.KindError, "%v", err)}
		if errors.Is(err, errNoWorker) {
			r.Problem.Kind = result.KindTimeout
		}
	case r.Problem == nil && c.set != "" && r.Set != c.set:
		r.Problem = problem(result.KindProtocol, "the result is from another rule set than %s; scan the file again", c.set)
	case r.Problem == nil && !j.answeredBy(r.Artifacts):
		r.Problem = problem(result.KindProtocol, "the worker's result is not about this file; scan it again")
	}
	if r.Problem != nil {
		return result.Tree{{
			Path: j.Name, Digest: j.Digest, Size: j.Size, ContentType: file.ContentType, Types: []string{file.ContentType},
			Verdict: result.Incomplete, Worker: r.Worker, Problems: []result.Problem{*r.Problem},
		}}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.plugins.merge(r.Plugins)
	r.Artifacts[0].Worker = r.Worker
	return upgrade(r.Artifacts)
}

// upgrade fills in what a worker of an earlier release does not send.
func upgrade(tree result.Tree) result.Tree {
	for i := range tree {
		a := &tree[i]
		if a.Types == nil && a.ContentType != "" {
			a.Types = []string{a.ContentType}
		}
		for j, p := range a.Problems {
			if p.Cause == "" {
				a.Problems[j] = result.NewProblem(p.Plugin, p.Kind, p.Message)
			}
		}
	}
	return tree
}

// answeredBy allows a worker that could not stage the file to have no digest.
func (j *job) answeredBy(tree result.Tree) bool {
	return len(tree) > 0 && tree[0].Path == j.Name && (tree[0].Digest == j.Digest || tree[0].Verdict == result.Incomplete)
}

// maxSubmissions is how often a job is queued, when the queue itself keeps failing it.
const maxSubmissions = 3

// submit queues the job and waits for its reply. It frees the staged file.
func (c *Client) submit(ctx context.Context, j *job, in scan.Input, file *stage.File) (r *reply, err error) {
	defer file.Remove()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.alive, func() { cancel(context.Cause(c.alive)) })()

	weight := min(j.Size, maxStored)
	if err = context.Cause(c.alive); err == nil {
		if err = c.stored.Acquire(ctx, weight); err == nil {
			defer c.stored.Release(weight)
		}
	}
	packed := sync.OnceFunc(func() { c.staged.Release(1) })
	defer packed()
	for tries := 0; err == nil && (tries == 0 || r.Again && tries < maxSubmissions); tries++ {
		j.envelope, j.Object = envelope{formatVersion, strconv.FormatUint(c.lastJob.Add(1), 10)}, ""
		var data []byte
		data, err = c.pack(ctx, j, file)
		if packed(); err == nil {
			r, err = c.exchange(ctx, j, in, data)
		}
		if err != nil || r.Problem != nil {
			c.remove(ctx, j.Object) // otherwise the worker does
		}
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return r, err
}

// pack returns the job's message, having stored a file that does not fit in it.
func (c *Client) pack(ctx context.Context, j *job, file *stage.File) ([]byte, error) {
	path, err := file.Path(ctx)
	if err != nil {
		return nil, err
	}
	content, err := stage.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	line, err := encode(j)
	if err != nil {
		return nil, err
	}
	if int64(len(line))+j.Size <= c.inlineLimit() {
		data := append(line, make([]byte, j.Size)...)
		_, err := io.ReadFull(content, data[len(line):])
		return data, err
	}
	j.Object = c.id + "/" + j.ID
	if err := c.put(ctx, j.Object, content, j.Size); err != nil {
		return nil, fmt.Errorf("cannot store the file on the NATS server: %w; check its storage limits and its nodes", err)
	}
	return encode(j)
}

func (c *Client) exchange(ctx context.Context, j *job, in scan.Input, data []byte) (*reply, error) {
	id, t := j.ID, &ticket{reply: make(chan *reply, 1), input: in, limit: j.Policy.Limits.FileBytes}
	c.mu.Lock()
	c.pending[id] = t
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pending, id)
	}()
	if _, err := c.publish(ctx, c.subject, data, nil); err != nil {
		return nil, fmt.Errorf("cannot queue the file on the NATS server: %w; check its limits and permissions", err)
	}
	c.mu.Lock()
	t.queued = time.Now()
	c.mu.Unlock()
	select {
	case r := <-t.reply:
		return c.unpack(ctx, r)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// unpack fetches a reply that was too large for a message.
func (c *Client) unpack(ctx context.Context, r *reply) (*reply, error) {
	if r.Object == "" {
		return r, nil
	}
	defer c.remove(ctx, r.Object)
	var data []byte
	err := c.get(ctx, r.Object, func(from io.Reader) (err error) {
		data, err = io.ReadAll(from)
		return err
	})
	if err != nil {
		return &reply{Again: true, Problem: problem(result.KindError, "cannot fetch the result from the NATS server: %v; scan the file again", err)}, ctx.Err()
	}
	return decodeReply(data), nil
}
