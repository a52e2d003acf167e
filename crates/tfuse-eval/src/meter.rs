//! Watching the clock from inside a long loop.

use tfuse_tensor::{Budget, Result};

/// Counts steps of work, and asks the budget for the time only now and then.
pub struct Meter<'a> {
    budget: &'a Budget<'a>,
    steps: usize,
}

impl<'a> Meter<'a> {
    pub fn new(budget: &'a Budget<'a>) -> Self {
        Self { budget, steps: 0 }
    }

    /// A step is about one multiply-add.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        const STEPS_BETWEEN_CHECKS: usize = 1 << 18;
        self.steps = self.steps.saturating_add(steps);
        if self.steps < STEPS_BETWEEN_CHECKS {
            return Ok(());
        }
        self.steps = 0;
        self.budget.check_time()
    }
}
