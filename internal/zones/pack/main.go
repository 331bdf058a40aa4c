// Command pack refreshes the rules that package zones embeds, from a compiled tz database. `make zones` runs it.
package main

import (
	"archive/zip"
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: pack ZONEINFO_DIRECTORY OUTPUT.zip")
	}
	if err := pack(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func pack(dir, output string) error {
	version, names, err := index(dir)
	if err != nil {
		return err
	}
	if current := packedVersion(output); version < current {
		return fmt.Errorf("%s holds %s, which is older than the embedded %s: update the tzdata package", dir, version, current)
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		entry, err := archive.Create(name)
		if err != nil {
			return err
		}
		if _, err := entry.Write(data); err != nil {
			return err
		}
	}
	if err := archive.SetComment(version); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	log.Printf("%s: %d zones of release %s", output, len(names), version)
	return os.WriteFile(output, packed.Bytes(), 0o644)
}

// index reads the release and the names of all zones and links from tzdata.zi.
func index(dir string) (version string, names []string, err error) {
	source, err := os.ReadFile(filepath.Join(dir, "tzdata.zi"))
	if err != nil {
		return "", nil, err
	}
	for line := range strings.Lines(string(source)) {
		switch fields := strings.Fields(line); {
		case strings.HasPrefix(line, "# version "):
			version = fields[2]
		case strings.HasPrefix(line, "Z "):
			names = append(names, fields[1])
		case strings.HasPrefix(line, "L "):
			names = append(names, fields[2])
		}
	}
	slices.Sort(names)
	return version, names, nil
}

func packedVersion(path string) string {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return ""
	}
	defer func() { _ = archive.Close() }()
	return archive.Comment
}
