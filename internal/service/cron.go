package service

import (
	"strings"
	"time"
	_ "time/tzdata" // the embedded Temporal server needs the zones too, and a container may have none

	"go.temporal.io/sdk/client"

	"github.com/tidemark-run/tidemark/ontology"
)

// cronSpec reads an expression as cron does. Temporal checks the fields.
func cronSpec(cron, zone string) (client.ScheduleSpec, error) {
	spec := client.ScheduleSpec{CronExpressions: []string{cron}, TimeZoneName: zone}
	if _, err := time.LoadLocation(zone); err != nil || zone == "Local" {
		return spec, ontology.Failf(ontology.CodeInvalid, "unknown time zone %q: use a name such as Europe/Berlin or UTC", zone)
	}
	fields := strings.Fields(cron)
	anyDay := func(field string) bool { return strings.HasPrefix(field, "*") }
	switch {
	case strings.Contains(cron, "TZ="):
		return spec, ontology.Failf(ontology.CodeInvalid, "give the time zone on its own, not inside the cron expression")
	case strings.Contains(cron, "#"): // Temporal would take the rest of "MON#2" for a comment
		return spec, ontology.Failf(ontology.CodeInvalid, "a cron expression cannot hold #")
	case strings.HasPrefix(cron, "@"):
	case len(fields) != 5: // a sixth is seconds to some programs and the year to others
		return spec, ontology.Failf(ontology.CodeInvalid,
			`cron %q has %d fields: write five (minute, hour, day of month, month, day of week), "@daily" or "@every 90s"`, cron, len(fields))
	case !anyDay(fields[2]) && !anyDay(fields[4]):
		// cron fires on either kind of day, and Temporal only on one that is both.
		at := fields[0] + " " + fields[1]
		spec.CronExpressions = []string{at + " " + fields[2] + " " + fields[3] + " *", at + " * " + fields[3] + " " + fields[4]}
	}
	return spec, nil
}
