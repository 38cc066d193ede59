//go:build linux

package test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/testenv"
)

func TestVersion1FilesOpenWhole(t *testing.T) {
	const records = "v1/records/"
	u := user{t}

	worker, err := launch.ReadWorker(testenv.SamplePath(records + "worker.json"))
	u.check(err)
	testenv.OpenedWhole(t, records+"worker.json", worker)

	t.Setenv(launch.ClientVariable, testenv.SamplePath(records+"client.json"))
	client, err := launch.TakeClient()
	u.check(err)
	testenv.OpenedWhole(t, records+"client.json", client)

	var report nodeapi.Report
	u.check(json.Unmarshal(testenv.Sample(t, records+"report.json"), &report))
	testenv.OpenedWhole(t, records+"report.json", report)

	users, err := access.OpenLogins(testenv.SamplePath(records + "users"))
	u.check(err)
	u.equal("the login", users.Login(t.Context(), "admin", "force eight"), access.Caller{Name: "admin", Role: access.Admin})

	var packed bytes.Buffer
	archive, path := zip.NewWriter(&packed), filepath.Join(t.TempDir(), "bundle.zip")
	u.check(archive.AddFS(fstest.MapFS{"gale.json": {Data: testenv.Sample(t, records+"gale.json")}, "bin/linux/amd64/main": {}}))
	u.check(errors.Join(archive.Close(), os.WriteFile(path, packed.Bytes(), 0o600)))
	opened, err := bundle.Open(path)
	u.check(err)
	defer opened.Close()
	u.check(opened.CheckRunsOn("linux/amd64"))
	testenv.OpenedWhole(t, records+"gale.json", opened.Manifest)
}

func TestAClusterThatVersion1LeftRunsOn(t *testing.T) {
	o := startConfigured(t, impatient, 1)
	o.restore(testenv.SamplePath("v1"))

	o.awaitAcks("words", 32) // one more than in the stored heartbeat
	o.awaitError("words", "the source was down")
	info := o.info("words")
	o.equal("the topology", []string{info.ID, info.Owner, info.Status}, []string{"words-1-1798379811", "admin", "ACTIVE"})
	o.equal("the supervisors", o.znodes("supervisors"), []string{"f0552c22-8cea-4517-997c-cd9e61eaa5ef"})
	_, conf, err := o.nimbus.Stored(t.Context(), info.ID)
	o.check(err)
	o.equal("its own setting", conf["own.key"], "kept")
	o.succeeds(o.storm("kill", "words", "-w", "0"))
	o.awaitNoTrace()
}
