package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/frisk/frisk/internal/testenv"
	"github.com/frisk/frisk/internal/testenv/faulty"
)

var (
	longChaos     = flag.Bool("chaos.long", false, "kill nodes all through a scan of 10,000 files")
	clusterServer = flag.String("chaos.server", "", "the nats-server of the clusters, if not Debian's")
)

// cluster is a fleet on three servers.
type cluster struct {
	*fleet
	configs []string
	nodes   []*fleetProcess
	js      jetstream.JetStream
}

func newCluster(t testing.TB) *cluster {
	c := &cluster{fleet: &fleet{t: t, dir: faulty.TempDir(t), gate: faulty.TempDir(t)}, nodes: make([]*fleetProcess, 3)}
	var clients, routes []string
	for range c.nodes {
		clients, routes = append(clients, freeAddress(t)), append(routes, freeAddress(t))
	}
	for i := range c.nodes {
		c.configs = append(c.configs, faulty.Write(t, c.dir, fmt.Sprint("node", i, ".conf"), fmt.Sprintf(
			"server_name: n%d\nlisten: %s\njetstream {store_dir: %q}\ncluster {name: test, listen: %s, routes: [\"nats://%s\"]}\n",
			i, clients[i], filepath.Join(c.dir, fmt.Sprint("store", i)), routes[i], strings.Join(routes, `", "nats://`))))
		c.revive(i)
	}
	c.url = strings.Join(clients, ",")
	c.js = c.jetStream()
	// Until all three are known to the leader, a stream could not have three replicas.
	faulty.Await(t, "the cluster to form", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := c.js.CreateStream(ctx, jetstream.StreamConfig{Name: "PROBE", Replicas: 3})
		return err == nil
	})
	return c
}

func (c *cluster) revive(i int) {
	c.nodes[i] = c.start(cmp.Or(*clusterServer, testenv.Tool(c.t, "nats-server")), "-c", c.configs[i])
	c.nodes[i].await("Server is ready", 1)
}

// leader returns the node that leads a stream, once all of its replicas are up to date.
func (c *cluster) leader(name string) (node int) {
	faulty.Await(c.t, name+" to be whole", func() (whole bool) {
		node, whole = c.health(name)
		return whole
	})
	return node
}

func (c *cluster) health(name string) (leader int, whole bool) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	stream, err := c.js.Stream(ctx, name)
	if err != nil {
		return 0, false
	}
	group := stream.CachedInfo().Cluster
	_, err = fmt.Sscanf(group.Leader, "n%d", &leader)
	return leader, err == nil && !slices.ContainsFunc(group.Replicas, func(p *jetstream.PeerInfo) bool { return p.Offline || p.Lag > 100 || p.Active > 2*time.Second })
}

func TestClusterChaos(t *testing.T) {
	t.Parallel()
	c, files := newCluster(t), 600
	if *longChaos {
		files = 10_000
	}
	want := c.notes("in", files)
	for i := 0; i < files; i += 7 {
		name, content := strings.Fields(want[i])[0], fmt.Sprint(serveMarked, i)
		if want[i] = name + " block"; i%140 == 0 {
			content = strings.Repeat(" filler\n", 100_000) + content
		}
		c.write(name, content)
	}
	c.write("one.yar", serveRule)
	args := []string{"--only", "yara", "--rules", "yara=one.yar", "--verbose"}
	workers := []*fleetProcess{c.worker(args...), c.worker(args...)}
	scanned := func() int { return strings.Count(workers[0].stderr.String()+workers[1].stderr.String(), "msg=scanned") }
	scan := c.scan("--nats-wait", "2m", "in")
	streams, kills := []string{"FRISK_SET_JOBS", "FRISK_RESULTS", "OBJ_frisk"}, 0
	progress := func(more int) bool {
		for goal := scanned() + more; scanned() < goal && !scan.exited(); {
			time.Sleep(20 * time.Millisecond)
		}
		return !scan.exited()
	}
	// A replica that was killed may never catch up, and then no other node can be spared.
	next := func() (victim int, found bool) {
		for ; !scan.exited(); time.Sleep(20 * time.Millisecond) {
			if !slices.ContainsFunc(streams, func(name string) bool { _, whole := c.health(name); return !whole }) {
				if victim, found = c.health(streams[kills%len(streams)]); found {
					break
				}
			}
		}
		return victim, found
	}
	for (kills == 0 || *longChaos) && progress(100) {
		if victim, found := next(); found {
			c.nodes[victim].stop(syscall.SIGKILL)
			kills++
			progress(500) // on two nodes
			c.revive(victim)
		}
	}
	scan.verdicts(1, want...)
	if t.Logf("%d nodes were killed; %d scans were made of %d files", kills, scanned(), files); kills == 0 {
		t.Error("the scan was over before any node was killed")
	}
}

func TestClusterWithALoneReplicaWarnsAndGivesUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	_, err := c.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "FRISK_RESULTS", Subjects: []string{"frisk.results.*"}, Retention: jetstream.WorkQueuePolicy})
	faulty.Check(t, err)
	c.write("a", "hold")
	worker, scan := c.gateWorker(), c.scan("--nats-wait", "3s", "a")
	worker.await("nats stream edit FRISK_RESULTS --replicas 3", 1)
	worker.await("saw hold", 1)
	c.nodes[c.leader("FRISK_RESULTS")].stop(syscall.SIGKILL)
	scan.verdicts(3, "a incomplete")
	scan.expect(3, "nats stream edit FRISK_RESULTS", "waiting for the queue")
}

func TestResultsOutliveASilentConsumer(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.write("a", "hold")
	worker, scan := c.gateWorker(), c.scan("a")
	worker.await("saw hold", 1)
	c.swapConsumer(scan, "FRISK_RESULTS", func(c *jetstream.ConsumerConfig) { c.FilterSubject = "frisk.results.nobody" })
	c.openGate()
	scan.verdicts(0, "a pass")
	scan.expect(0, "replacing a consumer that delivers nothing")
}

func TestJobsOutliveASilentConsumer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	f.write("a", "plain")
	worker := f.gateWorker()
	// It refuses every request of the worker's.
	f.swapConsumer(worker, "FRISK_SET_JOBS", func(c *jetstream.ConsumerConfig) { c.MaxRequestExpires = time.Millisecond })
	f.scan("a").verdicts(0, "a pass")
	worker.await("replacing a consumer that delivers nothing", 1)
}

func TestJobsOutliveAConsumerWithNoLeader(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.write("a", "plain")
	worker := c.gateWorker()
	lone := c.swapConsumer(worker, "FRISK_SET_JOBS", func(c *jetstream.ConsumerConfig) { c.Replicas = 1 })
	var node int
	_, err := fmt.Sscanf(lone.Cluster.Leader, "n%d", &node)
	faulty.Check(t, err)
	c.nodes[node].stop(syscall.SIGKILL)
	scan := c.scan("--nats-wait", "2m", "a")
	worker.await("replacing a consumer that delivers nothing", 1)
	scan.verdicts(0, "a pass")
}

func TestAJobThatNoConsumerHandsOutIsQueuedAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.write("a", "plain")
	deaf := c.swapConsumer(c.gateWorker(), "FRISK_SET_JOBS", func(c *jetstream.ConsumerConfig) { c.FilterSubject = "frisk.sets.nobody.*" })
	scan := c.scan("a")
	faulty.Await(t, "the job to be queued again", func() bool { return c.state(c.js, "FRISK_SET_JOBS", ">").LastSeq > 1 })
	faulty.Check(t, c.js.DeleteConsumer(t.Context(), "FRISK_SET_JOBS", deaf.Name))
	scan.verdicts(0, "a pass")
}

// swapConsumer puts a changed consumer in the place of a stream's only one, unseen by its user.
func (f *fleet) swapConsumer(user *fleetProcess, name string, change func(*jetstream.ConsumerConfig)) *jetstream.ConsumerInfo {
	ctx, stream := f.t.Context(), f.stream(f.jetStream(), name)
	config := (<-stream.ListConsumers(ctx).Info()).Config
	change(&config)
	faulty.Check(f.t, user.cmd.Process.Signal(syscall.SIGSTOP))
	faulty.Check(f.t, stream.DeleteConsumer(ctx, config.Durable))
	consumer, err := stream.CreateOrUpdateConsumer(ctx, config)
	faulty.Check(f.t, err)
	faulty.Check(f.t, user.cmd.Process.Signal(syscall.SIGCONT))
	return consumer.CachedInfo()
}

// A cluster may put a new consumer on a node that has just died.
func TestLargeFilesAndResultsNeedNoConsumer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "-js")
	f.write("a", bulk("verbose"))
	f.gateWorker()
	js := f.jetStream()
	config := f.stream(js, "OBJ_frisk").CachedInfo().Config
	config.MaxConsumers = 1
	faulty.Check(t, js.DeleteStream(t.Context(), config.Name))
	objects, err := js.CreateStream(t.Context(), config)
	faulty.Check(t, err)
	_, err = objects.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "only"})
	faulty.Check(t, err)
	f.scan("a").verdicts(0, "a pass")
}
