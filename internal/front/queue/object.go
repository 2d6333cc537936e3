package queue

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// maxInline bytes ride in the message, which saves the object store's
	// several requests and its consumer.
	maxInline  = 256 << 10
	chunkSize  = 512 << 10
	headerRoom = 256
	// sequencesKey, in an object's metadata, lists its chunks' numbers in the stream, so
	// that they can be deleted without being read.
	sequencesKey = "frisk-sequences"
	// stallWait is how long a download may bring nothing.
	stallWait = 10 * time.Second
)

var errStalled = errors.New("the download stalled")

var errDigest = errors.New("the bytes in the queue do not match their digest; scan the file again, and check who can write to the NATS server")

func (c *link) inlineLimit() int64 { return min(maxInline, c.nc.MaxPayload()-headerRoom) }

func (c *link) openObjects(ctx context.Context) (err error) {
	if c.objects, err = c.js.ObjectStore(ctx, bucket); err == nil {
		c.chunks, err = c.js.Stream(ctx, objectStream)
	}
	if err != nil {
		return fmt.Errorf("object store %s: %w", bucket, err)
	}
	return nil
}

func chunkSubject(id string) string { return "$O." + bucket + ".C." + id }

func infoSubject(name string) string {
	return "$O." + bucket + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

// put stores an object in the object store's layout. ObjectStore.Put is not used, since
// it purges when it fails; see drain. The name starts with a client's id and a slash.
func (c *link) put(ctx context.Context, name string, from io.ReaderAt, size int64) (err error) {
	client, _, _ := strings.Cut(name, "/")
	info := jetstream.ObjectInfo{ObjectMeta: jetstream.ObjectMeta{Name: name}, Bucket: bucket, NUID: client + "-" + rand.Text(), Size: uint64(size)}
	buffer, sum := make([]byte, min(size, chunkSize, c.nc.MaxPayload()-headerRoom)), sha256.New()
	var sequences []uint64
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.Background(), closeWait)
			defer cancel()
			c.deleteChunks(ctx, info.NUID, sequences)
		}
	}()
	for offset := int64(0); offset < size; info.Chunks++ {
		chunk := buffer[:min(int64(len(buffer)), size-offset)]
		if _, err := from.ReadAt(chunk, offset); err != nil {
			return err
		}
		sum.Write(chunk)
		offset += int64(len(chunk))
		sequence, err := c.publish(ctx, chunkSubject(info.NUID), chunk, nil)
		if err != nil {
			return err
		}
		sequences = append(sequences, sequence)
	}
	info.Digest = jetstream.GetObjectDigestValue(sum)
	if listed, _ := json.Marshal(sequences); int64(len(listed)) < c.inlineLimit()/2 {
		info.Metadata = map[string]string{sequencesKey: string(listed)}
	}
	data, err := json.Marshal(info)
	if err == nil {
		_, err = c.publish(ctx, infoSubject(name), data, nil)
	}
	return err
}

// get hands an object to use, afresh each time that the download fails.
func (c *link) get(ctx context.Context, name string, use func(io.Reader) error) error {
	return c.persist(ctx, func() error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		opening := time.AfterFunc(stallWait, cancel)
		object, err := c.objects.Get(rolling{ctx}, name)
		opening.Stop()
		if err != nil {
			return err
		}
		defer object.Close()
		return use(download{object})
	})
}

// open is get for content that may have come in its message.
func (c *link) open(ctx context.Context, object string, inline []byte, use func(io.Reader) error) error {
	if object == "" {
		return use(bytes.NewReader(inline))
	}
	return c.get(ctx, object, use)
}

// rolling gives each read of an object a deadline of its own. With no deadline,
// nats.go allows a download five seconds in all; with a fixed one, a stalled
// read lasts until then.
type rolling struct{ context.Context }

func (rolling) Deadline() (time.Time, bool) { return time.Now().Add(stallWait), true }

// download fails when it stalls, which nats.go reports as a read of nothing.
type download struct{ io.Reader }

func (d download) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if n == 0 && err == nil && len(p) > 0 {
		err = errStalled
	}
	return n, err
}

// remove deletes an object if there is one. Its client's sweep and expiry are the backstops.
func (c *link) remove(ctx context.Context, name string) {
	if name == "" {
		return
	}
	if info, err := c.objects.GetInfo(ctx, name); err == nil {
		var sequences []uint64
		_ = json.Unmarshal([]byte(info.Metadata[sequencesKey]), &sequences) // the first release lists none
		_ = drain(ctx, c.chunks, infoSubject(name))
		c.deleteChunks(ctx, info.NUID, sequences)
	}
}

func (c *link) deleteChunks(ctx context.Context, id string, sequences []uint64) {
	// The numbers could be another object's, had the stream been lost and made anew.
	if len(sequences) > 0 && c.count(ctx, c.chunks, chunkSubject(id)) >= uint64(len(sequences)) {
		for _, sequence := range sequences {
			_ = c.chunks.DeleteMsg(ctx, sequence)
		}
	}
	_ = drain(ctx, c.chunks, chunkSubject(id))
}

// subjects counts a stream's messages on each subject that matches. It asks through a
// handle of its own, since Info changes the one that it is called on.
func (c *link) subjects(ctx context.Context, stream jetstream.Stream, filter string) (map[string]uint64, error) {
	own, err := c.js.Stream(ctx, stream.CachedInfo().Config.Name)
	if err != nil {
		return nil, err
	}
	info, err := own.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	if info.Cluster != nil && info.Cluster.Name != "" && info.Cluster.Leader == "" {
		return nil, errors.New("it has no leader")
	}
	return info.State.Subjects, nil
}

func (c *link) count(ctx context.Context, stream jetstream.Stream, subject string) uint64 {
	counts, _ := c.subjects(ctx, stream, subject)
	return counts[subject]
}

// sweep deletes all of a client's objects, and what is left of those that were cut short.
func (c *link) sweep(ctx context.Context, client string) {
	all, _ := c.subjects(ctx, c.chunks, ">")
	for subject := range all {
		if name, _ := base64.URLEncoding.DecodeString(strings.TrimPrefix(subject, infoSubject(""))); strings.HasPrefix(string(name), client+"/") {
			c.remove(ctx, string(name))
		}
	}
	for subject := range all {
		if strings.HasPrefix(subject, chunkSubject(client+"-")) {
			_ = drain(ctx, c.chunks, subject)
		}
	}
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
	if v.left < 0 || errors.Is(err, jetstream.ErrDigestMismatch) || end && "sha256:"+hex.EncodeToString(v.sum.Sum(nil)) != v.digest {
		err, end = errDigest, false
	}
	if !end {
		v.err = err
	}
	return n, err
}
