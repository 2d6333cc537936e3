package queue

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// stallWait is how long one request for a chunk may take.
	stallWait = 10 * time.Second
	// newest, in place of a message's number, asks for a subject's last.
	newest = 0
)

var (
	errBehind = errors.New("a replica of the object store is behind")
	errDigest = errors.New("the bytes in the queue do not match their digest; scan the file again, and check who can write to the NATS server")
)

// get hands an object to use. ObjectStore.Get is not used, since it makes a consumer, and
// for minutes after a node's death the cluster still puts new ones on that node.
func (c *link) get(ctx context.Context, name string, use func(io.Reader) error) error {
	msg, err := c.fetch(ctx, infoSubject(name), newest, 1)
	if err != nil {
		return err
	}
	d := &download{sum: sha256.New()}
	if err := json.Unmarshal(msg.Data, &d.info); err != nil {
		return err
	}
	d.fetch = func(from uint64) (*jetstream.RawStreamMsg, error) {
		return c.fetch(ctx, chunkSubject(d.info.NUID), from, uint64(d.info.Chunks))
	}
	return use(d)
}

// open is get for content that may have come in its message.
func (c *link) open(ctx context.Context, object string, inline []byte, use func(io.Reader) error) error {
	if object == "" {
		return use(bytes.NewReader(inline))
	}
	return c.get(ctx, object, use)
}

// fetch returns the next message on a subject that should have total in all. Any replica
// may answer, so one is missing only if the leader's count says so.
func (c *link) fetch(ctx context.Context, subject string, from, total uint64) (msg *jetstream.RawStreamMsg, err error) {
	err = c.persist(ctx, func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, stallWait)
		defer cancel()
		if from == newest {
			msg, err = c.chunks.GetLastMsgForSubject(ctx, subject)
		} else {
			msg, err = c.chunks.GetMsg(ctx, from, jetstream.WithGetMsgSubject(subject))
		}
		if !errors.Is(err, jetstream.ErrMsgNotFound) {
			return err
		}
		counts, err := c.subjects(ctx, c.chunks, subject)
		if err == nil && counts[subject] < total {
			return jetstream.ErrObjectNotFound
		}
		return cmp.Or(err, errBehind)
	})
	return msg, err
}

// download reads an object's chunks in turn, and checks its digest at the end.
type download struct {
	info  jetstream.ObjectInfo
	fetch func(from uint64) (*jetstream.RawStreamMsg, error)
	sum   hash.Hash
	read  uint32 // chunks
	last  uint64 // the latest one's number in the stream
	rest  []byte
}

func (d *download) Read(p []byte) (int, error) {
	for len(d.rest) == 0 {
		if d.read == d.info.Chunks {
			if jetstream.GetObjectDigestValue(d.sum) != d.info.Digest {
				return 0, errDigest
			}
			return 0, io.EOF
		}
		msg, err := d.fetch(d.last + 1)
		if err != nil {
			return 0, err
		}
		d.sum.Write(msg.Data)
		d.read, d.last, d.rest = d.read+1, msg.Sequence, msg.Data
	}
	n := copy(p, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}

// verified ends in errDigest, not io.EOF, unless the bytes are those of the
// job. The engine stages all of its input first, so no plugin sees others.
type verified struct {
	from   io.Reader
	digest string
	left   int64
	sum    hash.Hash
	err    error
}

func verify(from io.Reader, j *job) *verified {
	return &verified{from: from, digest: j.Digest, left: j.Size, sum: sha256.New()}
}

func (v *verified) Read(p []byte) (int, error) {
	n, err := v.from.Read(p)
	v.sum.Write(p[:n])
	v.left -= int64(n)
	end := errors.Is(err, io.EOF)
	if v.left < 0 || end && "sha256:"+hex.EncodeToString(v.sum.Sum(nil)) != v.digest {
		err, end = errDigest, false
	}
	if !end {
		v.err = err
	}
	return n, err
}
