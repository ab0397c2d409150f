package svix_test

import (
	"testing"

	"github.com/ferryhook/ferry/internal/testkit/ferrytest"
)

func TestAnExampleGoesWithItsSchema(t *testing.T) {
	c := start(t)
	c.addApp(ferrytest.Receive(t, nil).URL)
	const send, example = "POST " + acme + "/endpoint/main/send-example", `{"eventType":"a"}`
	c.expect(201, "POST /event-type", `{"name":"a","description":""}`)
	for _, change := range [][2]string{
		{"PUT", `{"description":"","schemas":{"1":{"type":"object"}}}`},
		{"PATCH", `{"schemas":{"2":{"type":"object"}}}`},
		{"PATCH", `{"schemas":null}`},
	} {
		c.expect(200, "PATCH /event-type/a", `{"schemas":{"1":{"examples":[ {"old": 1} ]}}}`)
		c.expect(200, send, example).has(`"old"`)
		c.expect(200, change[0]+" /event-type/a", change[1])
		c.expect(422, send, example).has("0 examples")
	}

	// One that was given through Ferry's own API belongs to no schema.
	c.OK("PATCH /v1/event-types/a", `{"example":{"own":1}}`)
	c.expect(200, "PUT /event-type/a", `{"description":"","schemas":{"1":{"type":"object"}}}`)
	c.expect(200, send, example).has(`"own"`)
}

func TestOnlyAFirstSchemaTurnsEnforcementOff(t *testing.T) {
	c := start(t)
	const schemas = `{"schemas":{"1":{"required":["id"]}}}`
	c.expect(201, "PUT "+acme, `{"name":"Acme"}`)
	c.OK("POST /v1/event-types", `{"name":"a"}`)
	c.expect(200, "PATCH /event-type/a", `{"description":"changed"}`)
	c.OK("PATCH /v1/event-types/a", `{"schema":{"required":["total"]}}`)
	c.expect(422, "POST "+acme+"/msg", `{"eventType":"a","payload":{}}`)
	c.expect(200, "PATCH /event-type/a", schemas)
	c.expect(422, "POST "+acme+"/msg", `{"eventType":"a","payload":{}}`)

	c.expect(201, "POST /event-type", `{"name":"b","description":""}`)
	c.expect(200, "PATCH /event-type/b", schemas)
	c.expect(202, "POST "+acme+"/msg", `{"eventType":"b","payload":{}}`)
}
