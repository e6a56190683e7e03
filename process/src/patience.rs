//! How much silence ends a reply, given what can be seen of the program.

use std::time::Duration;

use super::Options;
use super::activity::Activity;

const QUIET: Duration = Duration::from_millis(500);
/// The quiet period where a slow program is likelier than a silent one.
const LONG_QUIET: Duration = Duration::from_secs(5);
/// Covers the gap between two writes, such as those of a prompt that is printed twice.
const SETTLE: Duration = Duration::from_millis(20);

/// The facts that decide whether a reply is over.
#[derive(Clone, Copy, Debug)]
pub(super) struct Signs {
    pub activity: Activity,
    pub ends_in_prompt: bool,
    pub is_opening: bool,
    /// Whether the program has been seen to wait for input before. One that polls never is.
    pub shows_waiting: bool,
}

/// How much longer the program must stay silent, or `None` if no silence will do.
pub(super) fn silence_needed(signs: Signs, options: &Options) -> Option<Duration> {
    let quiet = options.quiet.unwrap_or(if signs.is_opening { LONG_QUIET } else { QUIET });
    match (signs.activity, signs.ends_in_prompt) {
        (Activity::Reading, _) => Some(Duration::ZERO),
        (Activity::Listening { timer }, true) => {
            let soon = timer.filter(|&timer| timer <= options.quiet.unwrap_or(QUIET));
            Some(soon.map_or(Duration::ZERO, |timer| timer + SETTLE))
        }
        (Activity::Listening { timer }, false) => {
            let soon = timer.filter(|&timer| timer <= LONG_QUIET && options.quiet.is_none());
            Some(quiet + soon.unwrap_or_default())
        }
        (Activity::Unknown, true) => Some(SETTLE),
        (Activity::Unknown, false) => Some(quiet),
        (Activity::Working, _) if options.quiet.is_some() => options.quiet,
        (Activity::Working, true) if !signs.shows_waiting => Some(quiet),
        (Activity::Working, true) if options.prompt.is_some() => Some(LONG_QUIET),
        (Activity::Working, _) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needed(activity: Activity, ends_in_prompt: bool) -> Option<Duration> {
        let signs = Signs { activity, ends_in_prompt, is_opening: false, shows_waiting: true };
        silence_needed(signs, &Options::new(["game"]))
    }

    #[test]
    fn where_the_system_does_not_tell_the_prompt_or_silence_decides() {
        assert_eq!(needed(Activity::Unknown, true), Some(SETTLE));
        assert_eq!(needed(Activity::Unknown, false), Some(QUIET));
    }

    #[test]
    fn a_near_timer_is_waited_for_and_a_far_one_is_not() {
        let listening = |millis| Activity::Listening { timer: Some(Duration::from_millis(millis)) };
        assert!(needed(listening(100), true) > Some(Duration::from_millis(100)));
        assert_eq!(needed(listening(8000), true), Some(Duration::ZERO));
        assert_eq!(needed(listening(8000), false), Some(QUIET));
    }
}
