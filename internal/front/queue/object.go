package queue

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// maxInline bytes ride in the message, which saves the object store's
	// several requests.
	maxInline  = 256 << 10
	chunkSize  = 512 << 10
	headerRoom = 256
	// sequencesKey, in an object's metadata, lists its chunks' numbers in the stream, so
	// that they can be deleted without being read.
	sequencesKey = "frisk-sequences"
)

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

// remove deletes an object if there is one. Its client's sweep and expiry are the backstops.
func (c *link) remove(ctx context.Context, name string) {
	if name == "" {
		return
	}
	if info, err := c.objects.GetInfo(ctx, name); err == nil {
		var sequences []uint64
		_ = json.Unmarshal([]byte(info.Metadata[sequencesKey]), &sequences) // the first release lists none
		// The list goes last, so that a sweep beside this need not read the chunks to find them.
		c.deleteChunks(ctx, info.NUID, sequences)
		_ = drain(ctx, c.chunks, infoSubject(name))
	}
}

func (c *link) deleteChunks(ctx context.Context, id string, sequences []uint64) {
	// The numbers could be another object's, had the stream been lost and made anew. If that
	// slips through, the other's job is queued again.
	if len(sequences) > 0 && slices.IsSorted(sequences) && c.count(ctx, c.chunks, chunkSubject(id)) > 0 {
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
		return nil, errNoLeader
	}
	return info.State.Subjects, nil
}

// count sums subjects, and is 0 if the stream is out of reach.
func (c *link) count(ctx context.Context, stream jetstream.Stream, filter string) (sum uint64) {
	counts, _ := c.subjects(ctx, stream, filter)
	for _, n := range counts {
		sum += n
	}
	return sum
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
