package scan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/frisk/frisk/internal/core/result"
	"github.com/frisk/frisk/internal/core/stage"
	"github.com/frisk/frisk/internal/safetext"
	"github.com/frisk/frisk/protocol"
)

const (
	whiteout       = ".wh."
	opaqueWhiteout = ".wh..wh..opq"

	// maxMerged bounds the names in all the images of one archive, where a layer
	// counts each time that it is used.
	maxMerged = 4_000_000
)

// image is a container image's layers, from the lowest.
type image []*node

// addImages finds the members that a plugin says are layers.
func (n *node) addImages(a *answer, members *memberTree) {
	for _, described := range a.images {
		var layers image
		for i, layer := range described.Layers {
			e, err := members.follow("/", layer.Name)
			if err != nil || e.file == nil || e.file.file == nil {
				n.Problems = appendOnce(n.Problems, a.plugin.reason(protocol.CauseDamaged,
					fmt.Sprintf("layer %d of image %.200q is missing or ambiguous, so the image's files are not known; save the image again", i+1, described.Name)))
				continue
			}
			if e.file.stacked == nil {
				e.file.stacked = &result.Layer{
					Image: safetext.Clip(described.Name, 300), Number: i + 1, Digest: e.file.file.Digest, CreatedBy: safetext.Clip(layer.CreatedBy, 300),
				}
			}
			layers = append(layers, e.file)
		}
		n.images = append(n.images, layers)
	}
}

// nameLayer names the layer that n is, or that its findings are in.
func (n *node) nameLayer() {
	n.Layer = n.stacked
	for above := n.parent; above != nil && n.Layer == nil && len(n.Findings) > 0; above = above.parent {
		n.Layer = above.stacked
	}
}

// mergeLayers unpacks the layers among n's members, and gives each of their files
// the images that have it as its tree. A file that none has keeps its own layer.
func (s *fileScan) mergeLayers(ctx context.Context, n *node) {
	layers := slices.DeleteFunc(slices.Clone(n.members), func(member *node) bool { return member.stacked == nil })
	s.each(layers, func(layer *node) { s.inspect(ctx, layer) })

	work := 0
	for _, layer := range slices.Concat(n.images...) {
		if work++; layer.contents != nil {
			work += len(layer.contents.members) + len(layer.contents.links)
		}
	}
	if work > maxMerged {
		// n is judged by now, and the ledger has its problems.
		n.addProblem(result.KindLimit, "its images have too many files to merge their layers; scan each image by itself")
		n.Verdict = result.Worse(n.Verdict, result.Incomplete)
		return
	}
	trees := map[*node]imageTrees{}
	for _, image := range n.images {
		merged := image.merge()
		add := func(member *node) {
			if known := trees[member]; len(known) == 0 || known[len(known)-1] != merged {
				trees[member] = append(known, merged)
			}
		}
		for _, member := range merged.members {
			add(member)
		}
		for _, member := range merged.renamed {
			add(member)
		}
	}
	for _, layer := range layers {
		if layer.contents == nil {
			continue
		}
		for _, member := range layer.contents.members {
			if member.Superseded = trees[member] == nil && !isWhiteout(member.place); trees[member] != nil {
				member.tree = trees[member]
			}
		}
	}
}

func isWhiteout(name string) bool { return strings.HasPrefix(path.Base(name), whiteout) }

// merge returns the files that a container would see.
func (layers image) merge() *memberTree {
	merged, above := &memberTree{renamed: map[string]*node{}}, &cover{}
	for _, layer := range slices.Backward(layers) {
		own := layer.contents
		if own == nil {
			continue
		}
		shows := func(name string) bool { return !isWhiteout(name) && !above.hides(name) }
		for _, member := range own.members {
			if shows(member.place) {
				merged.members = append(merged.members, member)
			}
		}
		for _, link := range own.links {
			if !shows(link.Name) {
				continue
			}
			if link.Hard && above.hides(link.Target) {
				if e, err := own.follow("/", link.Target); err == nil && e.file != nil {
					merged.renamed[rooted(link.Name)] = e.file
					continue
				}
			}
			merged.links = append(merged.links, link)
		}
		// Only now, since a whiteout does not touch its own layer.
		for _, member := range own.members {
			above.add(member.place)
		}
		for _, link := range own.links {
			above.add(link.Name)
		}
	}
	return merged
}

// cover is what the upper layers have at a path.
type cover struct {
	below map[string]*cover
	// sealed hides all that the lower layers have beneath the path.
	sealed bool
}

func elements(name string) []string { return strings.Split(rooted(name)[1:], "/") }

func (c *cover) add(name string) {
	parts := elements(name)
	if last := len(parts) - 1; parts[last] == opaqueWhiteout {
		parts = parts[:last]
	} else {
		parts[last] = strings.TrimPrefix(parts[last], whiteout)
	}
	for _, part := range parts {
		if c.sealed {
			return
		}
		if c.below == nil {
			c.below = map[string]*cover{}
		}
		if c.below[part] == nil {
			c.below[part] = &cover{}
		}
		c = c.below[part]
	}
	c.sealed, c.below = true, nil
}

// hides reports whether a lower layer's file is out of sight. Anything at its own
// path replaces it, a folder too.
func (c *cover) hides(name string) bool {
	for _, part := range elements(name) {
		if c.sealed {
			return true
		}
		if c = c.below[part]; c == nil {
			return false
		}
	}
	return true
}

// imageTrees are the merged layers of each image that has a file. Images share
// layers, and a shared file is scanned once.
type imageTrees []*memberTree

var errImagesDiffer = errors.New("the images that share this file have different ones of that name; scan each image by itself")

func (trees imageTrees) Find(ctx context.Context, run *stage.Dir, limit int64, place, name string) (Neighbour, error) {
	var found []Neighbour
	for _, t := range trees {
		switch one, err := t.Find(ctx, run, limit, place, name); {
		case err == nil:
			found = append(found, one)
		case !errors.Is(err, fs.ErrNotExist):
			return Neighbour{}, err
		}
	}
	if found == nil {
		return Neighbour{}, fs.ErrNotExist
	}
	all := found[0]
	for _, other := range found[1:] {
		if (all.File == nil) != (other.File == nil) || all.File != nil && all.File.Digest != other.File.Digest {
			return Neighbour{}, errImagesDiffer
		}
		all.Entries = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all.Entries, other.Entries))))
	}
	return all, nil
}
