package queue

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/frisk/frisk/internal/core/scan"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/oserr"
)

// This file lets a worker's plugin read the files around a job's, which only the client
// has. The client holds it to the same bounds as a local plugin.

// need is a worker's request.
type need struct {
	envelope        // the job's
	Name     string `json:"name"`
}

// neighbour is a line of JSON, and then the content unless Object holds it. A folder's
// content is its entries, as JSON.
type neighbour struct {
	envelope
	Folder bool   `json:"folder,omitzero"`
	Digest string `json:"digest,omitempty"`
	Object string `json:"object,omitempty"`
	// Refusal is a key of refusals, or else an error's text.
	Refusal string `json:"refusal,omitempty"`
}

var refusals = map[string]error{"absent": fs.ErrNotExist, "outside": scan.ErrOutside, "too large": stage.ErrTooLarge}

func refusalOf(err error) string {
	if scan.IsAbsent(err) {
		return "absent"
	}
	for word, known := range refusals {
		if errors.Is(err, known) {
			return word
		}
	}
	return oserr.Cause(err).Error()
}

func (c *Client) giveNeighbour(m *nats.Msg) {
	c.giving.Go(func() error {
		var asked need
		n := neighbour{envelope: envelope{Version: formatVersion}}
		content, err := []byte(nil), json.Unmarshal(m.Data, &asked)
		if err == nil {
			content, err = c.findNeighbour(&asked, &n)
		}
		if err != nil {
			n.Refusal = refusalOf(err)
		}
		if line, err := encode(n); err == nil {
			_ = m.Respond(append(line, content...)) // the worker asks again
		}
		return nil
	})
}

func (c *Client) findNeighbour(asked *need, n *neighbour) (inline []byte, err error) {
	c.mu.Lock()
	t := c.pending[asked.ID]
	c.mu.Unlock()
	if t == nil || t.input.Around == nil || asked.Name == "" || asked.Name[0] == '/' {
		return nil, scan.ErrOutside
	}
	found, err := t.input.Around.Find(c.alive, c.run, t.limit, t.input.Place, asked.Name)
	if err != nil {
		return nil, err
	}
	send := func(content *io.SectionReader) error {
		if content.Size() < c.inlineLimit()-1<<10 {
			inline, err = io.ReadAll(content)
			return err
		}
		n.Object = c.id + "/" + asked.ID + "/need-" + rand.Text()
		return c.put(c.alive, n.Object, content, content.Size())
	}
	if n.Folder = found.File == nil; n.Folder {
		entries, _ := json.Marshal(found.Entries) // they are valid text
		err = send(io.NewSectionReader(bytes.NewReader(entries), 0, int64(len(entries))))
	} else {
		defer found.File.Remove()
		n.Digest, err = found.File.Digest, found.File.Reading(send)
	}
	return inline, err
}

// faraway is a job's surroundings, as its worker sees them.
type faraway struct {
	*link
	job *job
	// failed is set once the queue, and not the file, was why a need went unmet.
	failed atomic.Pointer[error]
}

func (f *faraway) Find(ctx context.Context, run *stage.Dir, limit int64, _, name string) (found scan.Neighbour, err error) {
	n, content, err := f.ask(ctx, name)
	switch {
	case err != nil:
	case refusals[n.Refusal] != nil:
		return found, refusals[n.Refusal]
	case n.Refusal != "":
		return found, errors.New(n.Refusal)
	default:
		use := func(from io.Reader) (err error) {
			if n.Folder {
				return json.UnmarshalRead(from, &found.Entries)
			}
			if found.File, err = run.Copy(ctx, from, limit); err == nil && found.File.Digest != n.Digest {
				found.File.Remove()
				found.File, err = nil, errDigest
			}
			return err
		}
		defer f.remove(ctx, n.Object)
		err = f.open(ctx, n.Object, content, use)
	}
	if err != nil {
		f.failed.Store(&err)
		return scan.Neighbour{}, fmt.Errorf("the client did not hand it over: %w", err)
	}
	return found, nil
}

func (f *faraway) ask(ctx context.Context, name string) (n neighbour, content []byte, err error) {
	if earlier := f.failed.Load(); earlier != nil {
		return n, nil, *earlier // each would wait as long
	}
	question, _ := json.Marshal(need{f.job.envelope, name}) // the name came in JSON
	// A client that has gone is not worth a cluster's whole patience.
	for tries := 1; ; tries++ {
		var answer *nats.Msg
		waiting, cancel := context.WithTimeout(ctx, time.Duration(tries*tries)*stallWait)
		answer, err = f.nc.RequestWithContext(waiting, f.job.Ask, question)
		if cancel(); err == nil {
			line, content, _ := bytes.Cut(answer.Data, []byte("\n"))
			err = json.Unmarshal(line, &n)
			return n, content, err
		}
		if tries == maxFailures || !sleep(ctx, reconnectWait) {
			return n, nil, err
		}
	}
}
