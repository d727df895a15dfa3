package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kiln-project/kiln/engine"
)

// readEnvironmentDir returns the operator's environments, which are the YAML
// and JSON files directly in dir, and the files that every stack may name: those
// in its subfolders, by relative path, and those that an environment names by a
// file:// URL, as Heat's operators write them.
func readEnvironmentDir(dir string) (environments []engine.File, files map[string]string, err error) {
	if dir == "" {
		return nil, nil, nil
	}
	if _, err := os.Stat(dir); err != nil {
		return nil, nil, err
	}
	files = map[string]string{}
	folder := os.DirFS(dir)
	err = fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(path.Base(name), ".")
		nested := strings.Contains(name, "/")
		switch {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden, entry.IsDir(), !nested && !slices.Contains([]string{".yaml", ".yml", ".json", ".env"}, path.Ext(name)):
			return nil
		}
		text, err := fs.ReadFile(folder, name)
		if nested {
			files[name] = string(text)
		} else {
			environments = append(environments, engine.File{Name: filepath.Join(dir, name), Text: string(text)})
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	fileURL := regexp.MustCompile(`(?m)^[^#\n]*?(file://(/[^\s"']+\.(?:yaml|template)))`)
	for _, environment := range environments {
		for _, match := range fileURL.FindAllStringSubmatch(environment.Text, -1) {
			text, err := os.ReadFile(match[2])
			if err != nil {
				return nil, nil, fmt.Errorf("%s: %w", environment.Name, err)
			}
			files[match[1]] = string(text)
		}
	}
	return environments, files, nil
}
