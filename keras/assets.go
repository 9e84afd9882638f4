package keras

import (
	"archive/zip"
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/argali-ml/argali/internal/adapt"
	"github.com/argali-ml/argali/internal/codec"
	"github.com/argali-ml/argali/internal/format/hdf5"
	"github.com/argali-ml/argali/internal/prim"
	"github.com/argali-ml/argali/internal/wiring"
)

const (
	assetsFolder  = "assets/"
	targetsMember = assetsFolder + "argali/targets.json"
	idfDataset    = "idf_weights"
)

var vocabularyFiles = []string{adapt.PlainFile, adapt.QuotedFile}

// savedTarget is an entry of targetsMember.
type savedTarget struct {
	Output  string `required:"true"`
	Column  string
	Classes []string
	Logits  bool
}

// keptPlaces returns the keeper of a shelf's layer, if it has one, and each place where Keras has what that keeps.
func (s shelf) keptPlaces() (keeper wiring.Keeper, places []string) {
	if s.layer == nil || internals.Keeper(s.layer) == nil {
		return nil, nil
	}
	keeper = internals.Keeper(s.layer)
	for _, folder := range keeper.Folders() {
		places = append(places, path.Join(path.Dir(s.group), folder))
	}
	return keeper, places
}

// addKept adds to a weights file what the shelf's layer keeps there beside its variables.
func (s shelf) addKept(root *hdf5.Group) {
	keeper, places := s.keptPlaces()
	for _, place := range places {
		group := root.Create(path.Join(place, "vars"))
		if idf := keeper.Save().IDF; idf != nil {
			group.Set(idfDataset, datasetOf(prim.Wrap(idf, prim.Shape{len(idf)})))
		}
	}
}

// writeAssets writes the vocabularies and the targets. It needs m.mutex.
func (m *Model) writeAssets(archive *zip.Writer, now time.Time) error {
	files := map[string][]byte{}
	for _, s := range shelvesOf(m, nil) {
		keeper, places := s.keptPlaces()
		for _, place := range places {
			for name, contents := range keeper.Save().Files {
				files[path.Join(assetsFolder, place, name)] = contents
			}
		}
	}
	var targets []savedTarget
	for _, output := range slices.Sorted(maps.Keys(m.targets)) {
		t := m.target(output)
		targets = append(targets, savedTarget{t.Output, t.Column, t.Classes, t.logits})
	}
	if targets != nil {
		encoded, err := new(codec.Encoder).Encode(targets)
		if err != nil {
			return err
		}
		files[targetsMember] = encoded.JSON()
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		into, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store, Modified: now})
		if err == nil {
			_, err = into.Write(files[name])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// strayAssets refuses the assets that nothing reads.
func (a *archive) strayAssets(isRead func(name string) bool) error {
	var problems codec.Problems
	for _, f := range codec.Until(&problems, a.files) {
		if strings.HasPrefix(f.Name, assetsFolder) && f.UncompressedSize64 > 0 && f.Name != targetsMember && !isRead(f.Name) {
			problems.Add(fmt.Errorf("the asset %.200q is not supported", f.Name))
		}
	}
	return problems.Err()
}

func isVocabulary(asset string) bool { return slices.Contains(vocabularyFiles, path.Base(asset)) }

// matchKept matches the vocabularies of m's layers. a is nil for a file of weights alone.
func (l *weightLoad) matchKept(shelves []shelf, a *archive) {
	claimed := map[string]bool{}
	for _, s := range shelves {
		keeper, places := s.keptPlaces()
		if keeper == nil {
			continue
		}
		kept, err := l.kept(places, a, claimed)
		var commit func()
		if err == nil {
			commit, err = keeper.Restore(kept)
		}
		if err != nil {
			l.problems = append(l.problems, fmt.Errorf("%s: %w", internals.Describe(s.layer), err))
			continue
		}
		l.commits = append(l.commits, commit, func() { internals.Revise(s.layer) })
	}
	if a != nil {
		l.problems = append(l.problems, problemsOf(a.strayAssets(func(name string) bool { return claimed[name] || !isVocabulary(name) }))...)
	}
}

// kept claims all copies of what a layer keeps, and reads one.
func (l *weightLoad) kept(places []string, a *archive, claimed map[string]bool) (kept wiring.Kept, err error) {
	kept.Files = map[string][]byte{}
	for _, place := range places {
		if d := cmp.Or(l.root.Group(path.Join(place, "vars")), &hdf5.Group{}).Datasets[idfDataset]; d != nil && len(d.Shape) == 1 && isFloatType(d.Type) {
			l.claimed[d], kept.IDF = true, make([]float32, d.Shape[0])
			convertDataset(kept.IDF, d)
		}
		for _, name := range vocabularyFiles {
			member := path.Join(assetsFolder, place, name)
			if claimed[member] = true; a != nil && a.find(member) != nil && err == nil {
				kept.Files[name], err = a.vocabulary(member)
			}
		}
	}
	return kept, err
}

// loadTargets gives m the targets of a file, if it has any.
func (m *Model) loadTargets(a *archive) error {
	if a.find(targetsMember) == nil {
		return nil
	}
	encoded, err := a.json(targetsMember)
	if err != nil {
		return err
	}
	var targets []savedTarget
	err = new(codec.Decoder).Decode(encoded, &targets)
	for _, t := range targets {
		err = cmp.Or(err, m.SetTarget(Target{Output: t.Output, Column: t.Column, Classes: t.Classes, logits: t.Logits}))
	}
	return eachProblem(err, "its %s", targetsMember)
}

// refuseVocabularyFile keeps a model file from having other files read.
func refuseVocabularyFile(layer Layer) error {
	if name, _ := codec.FieldOf[string](layer, "VocabularyFile"); name != "" {
		return fmt.Errorf("its vocabulary is the file %q, but a model must hold its own; load it in Keras 3.15 or later and save it again", name)
	}
	return nil
}
