dist_man_MANS += man/tachyon-top.5
