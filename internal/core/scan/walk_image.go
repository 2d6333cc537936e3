package scan

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// imageParts splits off the entries that make a folder a container image: an OCI
// layout, or what docker save wrote. It goes by names alone.
func imageParts(folder string, entries []fs.DirEntry) (parts, others []fs.DirEntry) {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	hasLayers := has("oci-layout") && has("index.json")
	if !hasLayers && !has("manifest.json") {
		return nil, entries
	}
	for _, e := range entries {
		isPart := slices.Contains([]string{"oci-layout", "index.json", "blobs", "manifest.json", "config.json", "repositories"}, e.Name())
		if stem, _, _ := strings.Cut(e.Name(), "."); len(stem) == 64 && strings.Trim(stem, "0123456789abcdef") == "" {
			isPart = true
		}
		if e.IsDir() {
			if _, err := os.Lstat(join(folder, e.Name()) + "/layer.tar"); err == nil {
				isPart, hasLayers = true, true
			}
		}
		if isPart {
			parts = append(parts, e)
		} else {
			others = append(others, e)
		}
	}
	if !hasLayers {
		return nil, entries
	}
	return parts, others
}

// image yields an image's parts as one tar, since its layers are judged together.
func (w *walker) image(folder, place string, parts []fs.DirEntry) bool {
	var files []entry
	gather := *w
	gather.gathering = true
	gather.yield = func(e entry) bool {
		if e.Path == "" {
			return w.yield(e)
		}
		files = append(files, e)
		return true
	}
	if !gather.children(folder, place, parts) {
		return false
	}
	inside := func(e entry) string { return strings.TrimPrefix(e.Place[len(place):], "/") }
	// docker save gives a layer its other names as links.
	root, names := resolve(folder), map[string]string{}
	for _, e := range files {
		names[filepath.Join(root, inside(e))] = inside(e)
	}

	const block = 512
	var zeros [2 * block]byte
	var pieces []io.Reader
	whole := entry{Input: Input{Name: folder, Around: w.tree, Place: place}, label: w.label(folder, place)}
	for _, e := range files {
		header := &tar.Header{Name: inside(e), Size: e.size, Mode: 0o644, Format: tar.FormatGNU}
		content := []io.Reader{&pipe{path: e.Path}, bytes.NewReader(zeros[:-e.size&(block-1)])}
		if first := names[resolve(e.Path)]; first != "" && first != header.Name {
			header.Typeflag, header.Linkname, header.Size, content = tar.TypeLink, first, 0, nil
		}
		var encoded bytes.Buffer
		if err := tar.NewWriter(&encoded).WriteHeader(header); err != nil {
			whole.err = err
		}
		pieces, whole.size = append(append(pieces, &encoded), content...), whole.size+header.Size
	}
	whole.Reader = io.MultiReader(append(pieces, bytes.NewReader(zeros[:]))...)
	return w.yield(whole)
}
