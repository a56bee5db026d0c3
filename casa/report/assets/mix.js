// The gains that the listener chose, by the rules of `casa remix`: a name wins over a role.

const linear = (gainDb) => 10 ** (gainDb / 20);

class Mix {
  /** A source or a role has a `gainDb`, null until it is set, and may be `muted` or `solo`. */
  constructor(sources, roles, tracks) {
    Object.assign(this, { sources, roles, tracks });
  }

  get controls() {
    return [...this.sources, ...this.roles];
  }

  /** The gain by name, or null. Solo overrides mutes, which are back when it ends. */
  namedDb(source) {
    if (source.solo) {
      return source.gainDb ?? (source.voice && this.roles.some((role) => role.muted) ? 0 : null);
    }
    return source.muted || this.sources.some((other) => other.solo) ? -Infinity : source.gainDb;
  }

  roleDb(index) {
    const role = this.roles.find((role) => role.index === index);
    return role?.muted ? -Infinity : (role?.gainDb ?? 0);
  }

  /** The index of a talker's role at this moment. */
  roleAt(voice, seconds) {
    const { roleTimes } = this.tracks;
    const next = frameAt(roleTimes, seconds);
    return voice.roles[roleTimes[next] > seconds ? next - 1 : next];
  }

  gainDbAt(source, seconds) {
    return this.namedDb(source) ?? (source.voice ? this.roleDb(this.roleAt(source.voice, seconds)) : 0);
  }

  /** [name, dB] for each gain that changes something. */
  get changes() {
    const byRole = this.roles.map((role) => [role.name, this.roleDb(role.index)]).filter(([, dB]) => dB);
    const byName = this.sources
      .map((source) => [source.name, this.namedDb(source), source.voice])
      .filter(([, dB, voice]) => dB || (dB === 0 && voice && byRole.length));
    return [...byName.map(([name, dB]) => [name, dB]), ...byRole];
  }

  /** No sample of the mix is higher than this, given the highest of the recording. */
  peakBound(mixPeak) {
    const ranges = this.sources.map((source) => {
      const named = this.namedDb(source);
      const ofRoles = named === null && source.voice && [...source.voice.everyRole];
      return (ofRoles ? ofRoles.map((role) => this.roleDb(role)) : [named ?? 0]).map(linear);
    });
    // The mix is also the recording at any gain plus each source's change from that.
    const bounds = [...new Set([0, 1, ...ranges.flat()])].map((common) => {
      const changes = ranges.map((gains) => Math.max(...gains.map((gain) => Math.abs(gain - common))));
      const sums = this.sources[0].outline.map((_, cell) =>
        this.sources.reduce((sum, { outline }, k) => sum + changes[k] * outline[cell], 0),
      );
      return common * mixPeak + sums.reduce((a, b) => Math.max(a, b));
    });
    return Math.min(...bounds);
  }
}
