/* Which requests are kept out of steps, so that the workers can be stopped or replaced. */
#pragma once

enum hold {
    HOLD_NOBODY,
    HOLD_NEWCOMERS, /* Those that come from now on. The others run to their end. */
    HOLD_ALL,
};
