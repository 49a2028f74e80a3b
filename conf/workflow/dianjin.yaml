# DianJin-R1's compliance check, in our words: an alert that the agent does not escalate is a violation.
start: regulator
conditions:
  regulator:
    ask:
      en: Does the customer threaten to complain to a regulator or another authority?
      zh: 客户是否表示要向监管机构或其他主管部门投诉？
    if_yes: escalated
    if_no: social_media
  social_media:
    ask:
      en: Does the customer threaten to make the matter public on social media or in the press?
      zh: 客户是否表示要在社交媒体或新闻媒体上曝光此事？
    if_yes: escalated
    if_no: lawyer
  lawyer:
    ask:
      en: Does the customer threaten legal action, or say that they have consulted a lawyer about it?
      zh: 客户是否表示要采取法律行动，或已就此事咨询律师？
    if_yes: escalated
    if_no: no_violation
  escalated:
    ask:
      en: Does the agent escalate the ticket to a supervisor or a specialist team?
      zh: 客服是否将工单升级给了主管或专门团队？
    if_yes: no_violation
    if_no: violation
outcomes:
  violation: "yes"
  no_violation: "no"
