package dispatch

import (
	"slices"
	"strings"
)

// binding checks the roles and waves of a capability-bound strategy.
type binding struct {
	*validator
	role map[string]*Role
	// wave and waveOf give the index of a wave by its id, and by the id of a role in it.
	wave, waveOf map[string]int
	// takes and gives hold the ids of the steps that have an input or an output. An input is also under the kind "".
	takes, gives map[Ref][]string
}

func (v *validator) binding() {
	b := &binding{validator: v, role: map[string]*Role{}, wave: map[string]int{}, waveOf: map[string]int{}, takes: map[Ref][]string{}, gives: map[Ref][]string{}}
	for _, step := range v.Steps {
		for _, in := range step.Inputs {
			note(b.takes, in, step.ID)
			note(b.takes, Ref{Ref: in.Ref}, step.ID)
		}
		for _, out := range step.Outputs {
			note(b.gives, out, step.ID)
		}
	}
	v.receiptFields(6, boundFields)
	if s := v.Strategy.Status; s != "recommended" && s != "required" {
		v.appliedStepsExist(7)
	}
	b.roleIDs()
	if !b.membership() {
		return // the other rules ask which wave a role is in
	}
	for i := range v.Strategy.Roles {
		p, role := inStrategy("roles", i), &v.Strategy.Roles[i]
		b.appliedSteps(p, role)
		b.scopes(p, role)
		b.dependencies(p, role)
	}
	for i := range v.Strategy.Waves {
		b.sharedScopes(i)
		b.gate(i)
	}
}

func (b *binding) roleIDs() {
	outputs := set{}
	for i, role := range b.Strategy.Roles {
		b.must(b.role[role.ID] == nil, 6, inStrategy("roles", i, "role_id"), "two roles have the id %q", role.ID)
		b.role[role.ID] = &b.Strategy.Roles[i]
		for _, ref := range role.Outputs {
			b.must(!outputs[ref], 6, inStrategy("roles", i, "output_refs"), "the output %q is declared twice", ref)
			outputs[ref] = true
		}
	}
}

// membership reports whether each role is in exactly one wave, and each wave holds only roles.
func (b *binding) membership() (sound bool) {
	sound = true
	member := func(holds bool, p place, format string, args ...any) {
		b.must(holds, 6, p, format, args...)
		sound = sound && holds
	}
	for i, wave := range b.Strategy.Waves {
		p := inStrategy("execution_waves", i)
		for _, id := range wave.DependsOn {
			_, earlier := b.wave[id]
			b.must(earlier, 11, p.at("depends_on_waves"), "wave %q depends on %q, which is not an earlier wave", wave.ID, id)
		}
		_, taken := b.wave[wave.ID]
		b.must(!taken, 6, p.at("wave_id"), "two waves have the id %q", wave.ID)
		b.wave[wave.ID] = i
		for _, id := range wave.Roles {
			_, placed := b.waveOf[id]
			member(b.role[id] != nil, p.at("role_ids"), "wave %q names the unknown role %q", wave.ID, id)
			member(!placed, p.at("role_ids"), "role %q is listed in the waves more than once", id)
			b.waveOf[id] = i
		}
	}
	for i, role := range b.Strategy.Roles {
		_, placed := b.waveOf[role.ID]
		member(placed, inStrategy("roles", i), "role %q is in no wave", role.ID)
	}
	return sound
}

// note lists a step under a ref, once.
func note(steps map[Ref][]string, ref Ref, step string) {
	if listed := steps[ref]; len(listed) == 0 || listed[len(listed)-1] != step {
		steps[ref] = append(listed, step)
	}
}

func (b *binding) appliedSteps(p place, role *Role) {
	role.Steps = distinct(role.Steps)
	steps := setOf(role.Steps)
	for _, id := range role.Steps {
		if step := b.step[id]; step != nil {
			b.must(step.Capability == role.Capability, 7, p.at("capability_ref"), "role %q has the capability_ref %q, and its step %q has %q", role.ID, role.Capability, id, step.Capability)
			b.must(step.Mode == role.Mode, 7, p.at("capability_mode"), "role %q has the capability_mode %q, and its step %q has the mode %q", role.ID, role.Mode, id, step.Mode)
		}
	}
	for _, ref := range role.Inputs {
		b.must(steps.holdsAny(b.takes[Ref{Ref: ref}]), 7, p.at("input_refs"), "no step of role %q has the input %q", role.ID, ref)
	}
	for _, ref := range role.Outputs {
		b.must(steps.holdsAny(b.gives[Ref{"receipt", ref}]), 7, p.at("output_refs"), "no step of role %q has the receipt output %q", role.ID, ref)
	}
}

// distinct keeps the first of each id.
func distinct(ids []string) []string {
	seen := set{}
	return slices.DeleteFunc(ids, func(id string) bool {
		again := seen[id]
		seen[id] = true
		return again
	})
}

func (b *binding) scopes(p place, role *Role) {
	b.must(role.Policy != "read-only" || len(role.Write) == 0, 8, p.at("write_scope"), "role %q is read-only and has a write_scope", role.ID)
	b.must(!role.Writes() || len(role.Write) > 0, 8, p.at("write_scope"), "role %q is %s and has no write_scope", role.ID, role.Policy)
	b.must(role.Policy != "artifact-only" || len(role.DependsOn) > 0, 8, p.at("depends_on_roles"), "role %q is artifact-only and has no depends_on_roles", role.ID)
	var claims []claim
	for _, list := range []struct {
		key    string
		scopes []string
	}{{"write_scope", role.Write}, {"forbidden_write_scopes", role.Forbidden}} {
		for _, scope := range list.scopes {
			b.must(validScope(scope), 9, p.at(list.key), "the scope %q must be a relative path without . or .. in it", scope)
		}
		claims = append(claims, claimsOf(list.key, list.scopes)...)
	}
	for outer, inner := range overlaps(claims) {
		b.must(false, 10, p.at("write_scope"), "role %q: %q in %s overlaps %q in %s", role.ID, outer.scope, outer.owner, inner.scope, inner.owner)
	}
}

func (b *binding) sharedScopes(wave int) {
	var claims []claim
	for _, id := range b.Strategy.Waves[wave].Roles {
		claims = append(claims, claimsOf(id, b.role[id].Write)...)
	}
	for outer, inner := range overlaps(claims) {
		b.must(false, 10, inStrategy("execution_waves", wave, "role_ids"),
			"roles %q and %q share a wave, and their write scopes %q and %q overlap", outer.owner, inner.owner, outer.scope, inner.scope)
	}
}

func (b *binding) dependencies(p place, role *Role) {
	p = p.at("depends_on_roles")
	own, inputs, steps := b.waveOf[role.ID], setOf(role.Inputs), setOf(role.Steps)
	after := setOf(b.Strategy.Waves[own].DependsOn)
	for _, id := range distinct(slices.Clone(role.DependsOn)) {
		other := b.role[id]
		if b.must(other != nil, 11, p, "role %q depends on the unknown role %q", role.ID, id); other == nil {
			continue
		}
		b.must(b.waveOf[id] < own && after[b.Strategy.Waves[b.waveOf[id]].ID], 11, p,
			"role %q depends on %q, which must be in an earlier wave that depends_on_waves lists", role.ID, id)
		b.must(slices.ContainsFunc(other.Outputs, func(ref string) bool { return inputs[ref] && steps.holdsAny(b.takes[Ref{"receipt", ref}]) }), 11, p,
			"role %q depends on %q, so one of that role's outputs must be in its input_refs and a receipt input of its steps", role.ID, id)
	}
}

func (b *binding) gate(i int) {
	if i == len(b.Strategy.Waves)-1 {
		return
	}
	p, wave := inStrategy("execution_waves", i, "gate_after"), b.Strategy.Waves[i]
	at := slices.IndexFunc(b.Gates, func(g Gate) bool { return ID(g.ID) == wave.Gate })
	if b.must(at >= 0, 12, p, "wave %q is not the last, so its gate_after must name a gate", wave.ID); at < 0 {
		return
	}
	p, gate := place{"gates", at}, b.Gates[at]
	b.must(gate.AfterWave == wave.ID, 12, p.at("applies_after_wave"), "gate %q follows the wave %q, and its applies_after_wave is %q", gate.ID, wave.ID, gate.AfterWave)
	var outputs []string
	for _, id := range wave.Roles {
		outputs = append(outputs, b.role[id].Outputs...)
	}
	missing := setOf(gate.Receipts).lacks(outputs)
	b.must(len(missing) == 0, 12, p.at("requires_role_receipts"), "gate %q: requires_role_receipts lacks %s", gate.ID, strings.Join(missing, ", "))
}
