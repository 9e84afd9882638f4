package checkpoint

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/argali-ml/argali/internal/codec"
	kit "github.com/argali-ml/argali/internal/testkit"
)

func sample(steps int64) *Checkpoint {
	return &Checkpoint{
		State: State{
			Counters: Counters{Seed: math.MinInt64, Steps: steps, Passes: 1}, Position: Position{Batch: 2, Read: 2, Taken: steps},
			History: map[string][]Number{"loss": {0.1, 5e-324, Number(math.Inf(1)), Number(math.Inf(-1))}},
		},
		Settings:  codec.MapOf(codec.F("seed", codec.Int(1))),
		Callbacks: map[string][]byte{"Mine-0": {0, 1, 2}},
	}
}

func (c *Checkpoint) write(w io.Writer) error {
	return c.Encode(w, func(archive *zip.Writer) error {
		_, err := kit.Must(archive.Create("config.json")).Write([]byte("{}"))
		return err
	})
}

func encoded(c *Checkpoint) []byte {
	var file bytes.Buffer
	kit.Must(0, c.write(&file))
	return file.Bytes()
}

// resealed gives edited contents a checksum that is right.
func resealed(contents []byte) []byte {
	body := slices.Clone(contents[:max(len(contents)-digestLength, 0)])
	digest := sha256.Sum256(body)
	return hex.AppendEncode(body, digest[:])
}

func TestAFileGivesBackWhatWasWritten(t *testing.T) {
	want := sample(2)
	got := kit.Must(Decode("file", encoded(want)))
	if !reflect.DeepEqual(got.State, want.State) || !reflect.DeepEqual(got.Callbacks, want.Callbacks) || !got.Settings.Equal(want.Settings) {
		t.Errorf("got %+v, want %+v", got.State, want.State)
	}
}

func TestEveryChangedOrMissingByteIsNoticed(t *testing.T) {
	whole := encoded(sample(2))
	for at := range whole {
		changed := slices.Clone(whole)
		changed[at] ^= 1 << (at % 8)
		for _, contents := range [][]byte{changed, whole[:at]} {
			_, err := Decode("file", contents)
			if _, damaged := errors.AsType[*DamageError](err); !damaged {
				t.Fatalf("at byte %d: got %v", at, err)
			}
		}
	}
}

func TestANewerFormatIsNoDamage(t *testing.T) {
	folder := t.TempDir()
	newer := resealed(bytes.Replace(encoded(sample(2)), []byte(`"format":1`), []byte(`"format":2`), 1))
	kit.Check(t, os.WriteFile(filepath.Join(folder, "checkpoint-9.keras"), encoded(sample(9)), 0o666))
	kit.Check(t, os.WriteFile(filepath.Join(folder, "checkpoint-10.keras"), newer, 0o666))
	_, _, err := Newest(folder)
	kit.WantError(t, err, "checkpoint-10.keras", "format 2", "upgrade")
}

// fullDisk takes so many bytes.
type fullDisk struct {
	io.Writer
	left int
}

func (d *fullDisk) Write(p []byte) (int, error) {
	n, err := d.Writer.Write(p[:min(len(p), d.left)])
	if d.left -= n; n < len(p) {
		err = syscall.ENOSPC
	}
	return n, err
}

func TestAFullDiskLosesNothingEvenWhereOneCheckpointIsKept(t *testing.T) {
	path := t.TempDir()
	folder := kit.Must(Claim(path))
	defer folder.Release()
	kit.Must(folder.Save(2, 1, sample(2).write))
	size := len(encoded(sample(4)))
	for _, room := range []int{0, size / 2, size - digestLength - 1, size - 1} {
		_, err := folder.Save(4, 1, func(w io.Writer) error { return sample(4).write(&fullDisk{w, room}) })
		c, damaged, _ := Newest(path)
		if !errors.Is(err, syscall.ENOSPC) || c.Counters.Steps != 2 || damaged != nil || len(kit.Must(os.ReadDir(path))) != 2 {
			t.Errorf("with room for %d bytes: %v, and step %d is the newest", room, err, c.Counters.Steps)
		}
	}
}

func TestAReaderFollowsAWriterThatPrunes(t *testing.T) {
	path := t.TempDir()
	folder := kit.Must(Claim(path))
	defer folder.Release()
	const last = 20
	kit.Must(folder.Save(1, 1, sample(1).write))
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for step := int64(2); step <= last; step++ {
			kit.Must(folder.Save(step, 1, sample(step).write))
		}
	})
	for seen := int64(0); seen < last; {
		c, damaged, err := Newest(path)
		if err != nil || damaged != nil || c != nil && c.Counters.Steps < seen {
			t.Fatalf("after step %d: %v, %v", seen, err, damaged)
		}
		if c != nil {
			seen = c.Counters.Steps
		}
	}
}

func TestAFolderHasOneHolderWhileRunsComeAndGo(t *testing.T) {
	root := t.TempDir()
	var holders, claims atomic.Int32
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			for range 200 {
				folder, err := Claim(filepath.Join(root, "output", "backup"))
				if err != nil {
					continue
				}
				if claims.Add(1); holders.Add(1) > 1 {
					t.Error("two runs hold the folder")
				}
				_, _ = os.ReadDir(root) // lets the others run
				holders.Add(-1)
				folder.Release()
			}
		})
	}
	if runs.Wait(); claims.Load() == 0 {
		t.Error("no run got the folder")
	}
}

func TestChangesNameTheLayerAndTheArgument(t *testing.T) {
	const was = `{"model": {"class_name": "Sequential", "config": {"layers": [{"class_name": "Dropout", "config": {"name": "drop", "rate": 0.2}}]}}}`
	is := strings.Replace(was, `"rate": 0.2`, `"rate": 0.5, "seed": 3`, 1)
	got := Changes(kit.Must(codec.ParseJSON("", []byte(was))), kit.Must(codec.ParseJSON("", []byte(is))))
	if want := []string{"model.drop.rate was 0.2 and is 0.5", "model.drop.seed was not set and is 3"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// The checksum is made right, so that the fuzzer gets past it.
func FuzzDecode(f *testing.F) {
	f.Add(encoded(sample(2)))
	f.Fuzz(func(t *testing.T, contents []byte) {
		c, err := Decode("file", resealed(contents))
		if err != nil {
			return
		}
		if _, err := Decode("again", encoded(c)); err != nil {
			t.Errorf("what was read cannot be written and read again: %v", err)
		}
	})
}
