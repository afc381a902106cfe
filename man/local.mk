dist_man_MANS += man/tachyon-top.5
dist_man_MANS += man/tachyon-top.1
dist_man_MANS += man/tachyon-top.7
